#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/formats/stashprof/reader.h"
#include "lib/ingest/runs.h"
#include "lib/os/output-path.h"
#include "lib/symbols/download.h"
#include "ui/session/document-private.h"

enum
{
  TICK_MS = 200,
  FIRST_LOOK_MS = 20,
};

G_DEFINE_TYPE (Document, document, G_TYPE_OBJECT)

/* The user has agreed to whatever replaces an unsaved recording. */
static void
contents_clear (Contents *contents)
{
  autosave_discard (contents->autosave);
  g_free (contents->run_path);
  g_clear_pointer (&contents->recording, recording_unref);
  g_free (contents->path);
  g_free (contents->title);
  *contents = (Contents){ 0 };
}

void
document_hold_recording (Document *self, Recording *recording)
{
  if (recording == self->contents.recording)
    return;
  contents_clear (&self->contents);
  self->contents.recording = recording_ref (recording);
}

static void
hold_file (Document *self, const char *path, const Format *format)
{
  g_free (self->contents.path);
  self->contents.path = g_canonicalize_filename (path, NULL);
  g_clear_pointer (&self->contents.title, g_free);
  self->contents.format = format;
  self->contents.is_saved = true;
}

static bool
has_content (const Recording *recording)
{
  return recording_count_samples (recording, NULL) > 0 || recording_get_n_marks (recording) > 0;
}

/* Every unsaved recording goes to disk from its first sample on, however it arrives. */
static void
autosave (Document *self)
{
  Contents *contents = &self->contents;
  g_autoptr (GError) error = NULL;

  if (contents->autosave == NULL && !self->is_closed && document_is_unsaved (self))
    contents->autosave = autosave_new (contents->recording);
  if (contents->autosave == NULL)
    return;
  if (self->state == DOCUMENT_IDLE)
    autosave_end (contents->autosave);
  if (!autosave_check (contents->autosave, &error))
    g_signal_emit_by_name (self, "failed", error);
}

void
document_close (Document *self, bool keeps_recording)
{
  g_autoptr (GError) error = NULL;

  autosave (self);
  self->is_closed = true;
  if (!keeps_recording)
    g_clear_pointer (&self->contents.autosave, autosave_discard);
  else if (!autosave_keep (g_steal_pointer (&self->contents.autosave), &error))
    g_printerr ("stashprof: the recording is not kept whole: %s\n", error->message);
}

/* A file is shown from its first sample on. */
static void
show_what_is_read (Document *self)
{
  g_autoptr (Recording) recording = collector_get_recording (self->collector);

  if (self->replaced.recording != NULL || recording == self->before_file || !has_content (recording))
    return;
  self->replaced = self->contents;
  self->contents = (Contents){ .recording = g_steal_pointer (&recording) };
  g_signal_emit_by_name (self, "changed");
}

static gboolean
on_tick (gpointer data)
{
  Document *self = data;

  if (self->state == DOCUMENT_OPENING || self->state == DOCUMENT_STREAMING)
    show_what_is_read (self);
  else if (self->recorder != NULL)
    document_follow_recorder (self);
  autosave (self);
  g_signal_emit_by_name (self, "tick");
  return G_SOURCE_CONTINUE;
}

void
document_set_state (Document *self, DocumentState state)
{
  self->state = state;
  if (state == DOCUMENT_IDLE)
    {
      g_clear_handle_id (&self->tick_source, g_source_remove);
      g_clear_pointer (&self->busy_path, g_free);
      g_clear_pointer (&self->recorder, recorder_client_free);
    }
  else if (self->tick_source == 0)
    self->tick_source = g_timeout_add (TICK_MS, on_tick, self);
  autosave (self);
  g_signal_emit_by_name (self, "changed");
}

DocumentJob *
document_job_new (Document *self)
{
  DocumentJob *job = g_new0 (DocumentJob, 1);

  job->document = g_object_ref (self);
  return job;
}

void
document_job_free (gpointer data)
{
  DocumentJob *job = data;

  g_clear_pointer (&job->recording, recording_unref);
  g_clear_pointer (&job->selection, selection_free);
  g_clear_error (&job->error);
  g_strfreev (job->paths);
  g_object_unref (job->document);
  g_free (job);
}

void
document_job_report_error (gpointer data)
{
  const DocumentJob *job = data;

  if (job->error != NULL && !g_error_matches (job->error, STASHPROF_ERROR, STASHPROF_ERROR_CANCELLED))
    g_signal_emit_by_name (job->document, "failed", job->error);
}

static void
become_idle (gpointer data)
{
  const DocumentJob *job = data;

  document_job_report_error (data);
  document_set_state (job->document, DOCUMENT_IDLE);
}

/* Begins work that shows its progress and can be cancelled. */
static void
run_watched (Document *self, DocumentState state, const JobClass *class, DocumentJob *job)
{
  atomic_store (&self->progress.cancelled, false);
  atomic_store (&self->progress.permille, 0);
  g_free (self->busy_path);
  self->busy_path = g_strdup (job->paths != NULL ? job->paths[0] : NULL);
  background_run (self->background, class, job);
  document_set_state (self, state);
}

/* Downloading names */

static void
download_work (gpointer data)
{
  const DocumentJob *job = data;
  Document *self = job->document;

  if (self->recorder != NULL)
    recorder_client_download_names (self->recorder, &self->progress);
  else
    collector_download_names (self->collector, &self->progress);
}

void
document_job_finish (DocumentJob *finished)
{
  static const JobClass class = { download_work, become_idle, document_job_free };
  Document *self = finished->document;

  if (finished->error == NULL && downloader_has_servers ())
    run_watched (self, DOCUMENT_DOWNLOADING, &class, document_job_new (self));
  else
    become_idle (finished);
}

/* Files */

/* Whoever writes to it learns that we have stopped reading only once our last copy of it is closed. */
static void
release_standard_input (void)
{
  const int nothing = open ("/dev/null", O_RDONLY | O_CLOEXEC);

  if (nothing < 0)
    return;
  dup2 (nothing, STDIN_FILENO);
  close (nothing);
}

/* The files still hold all of it, so there is nothing to lose. */
static void
hold_merge (Document *self, GStrv paths)
{
  g_autofree char *first = g_filename_display_basename (paths[0]);

  self->contents.title = g_strdup_printf ("%s and %u more", first, g_strv_length (paths) - 1);
  self->contents.is_saved = true;
}

/* A run stays where it is until it is saved, and is no file to save to. */
static void
hold_opened_file (Document *self, const char *path)
{
  g_autofree char *title = runs_get_title (path);

  if (title == NULL)
    {
      hold_file (self, path, collector_get_format (self->collector));
      return;
    }
  self->contents.title = g_strdup_printf ("Unsaved Profile of %s", title);
  self->contents.run_path = g_canonicalize_filename (path, NULL);
  self->contents.is_saved = true;
}

static void
open_work (gpointer data)
{
  DocumentJob *job = data;
  const char *const *paths = (const char *const *) job->paths;

  collector_open_many (job->document->collector, paths, NULL, &job->document->progress, &job->error);
  if (g_strv_contains (paths, "-"))
    release_standard_input ();
  job->recording = collector_get_recording (job->document->collector);
}

static void
open_done (gpointer data)
{
  DocumentJob *job = data;
  Document *self = job->document;
  const bool is_stream = self->state == DOCUMENT_STREAMING;

  if (job->error == NULL ||
      (is_stream && job->recording != self->before_file && has_content (job->recording)))
    document_hold_recording (self, job->recording);
  else if (self->replaced.recording != NULL)
    {
      contents_clear (&self->contents);
      self->contents = self->replaced;
      self->replaced = (Contents){ 0 };
    }
  contents_clear (&self->replaced);
  g_clear_pointer (&self->before_file, recording_unref);
  if (job->error == NULL && is_stream && stashprof_was_cut (job->recording))
    g_signal_emit_by_name (self, "cut-off");
  else if (job->error == NULL && !is_stream && job->paths[1] != NULL)
    hold_merge (self, job->paths);
  else if (job->error == NULL && !is_stream)
    hold_opened_file (self, job->paths[0]);
  document_job_finish (job);
}

static bool
has_stream (const char *const *paths)
{
  struct stat status;

  for (size_t i = 0; paths[i] != NULL; i++)
    if (g_str_equal (paths[i], "-") || (stat (paths[i], &status) == 0 && S_ISFIFO (status.st_mode)))
      return true;
  return false;
}

/* Sooner than the next tick, by when the first profile would have much of a large file to take in. */
static gboolean
look_for_samples (gpointer data)
{
  Document *self = data;

  if (self->state != DOCUMENT_OPENING)
    return G_SOURCE_REMOVE;
  show_what_is_read (self);
  return self->replaced.recording == NULL;
}

void
document_open_many (Document *self, const char *const *paths)
{
  static const JobClass class = { open_work, open_done, document_job_free };

  g_return_if_fail (self->state == DOCUMENT_IDLE);

  DocumentJob *job = document_job_new (self);

  self->before_file = collector_get_recording (self->collector);
  job->paths = g_strdupv ((GStrv) paths);
  run_watched (self, has_stream (paths) ? DOCUMENT_STREAMING : DOCUMENT_OPENING, &class, job);
  g_timeout_add_full (G_PRIORITY_DEFAULT, FIRST_LOOK_MS, look_for_samples, g_object_ref (self),
                      g_object_unref);
}

void
document_open (Document *self, const char *path)
{
  document_open_many (self, (const char *const[]){ path, NULL });
}

static void
save_work (gpointer data)
{
  DocumentJob *job = data;

  format_save (job->format, job->recording, job->selection, job->paths[0], &job->document->progress,
               &job->error);
}

static bool
is_same_file (const char *path, const char *other_path)
{
  struct stat file;
  struct stat other;

  return stat (path, &file) == 0 && stat (other_path, &other) == 0 &&
         output_path_is_unchanged (&file, &other);
}

static void
hold_saved_file (Document *self, const char *path, const Format *format)
{
  g_autofree char *run_path = g_steal_pointer (&self->contents.run_path);

  hold_file (self, path, format);
  g_clear_pointer (&self->contents.autosave, autosave_discard);
  if (run_path != NULL && !is_same_file (run_path, path))
    runs_remove (run_path, NULL);
}

static void
save_done (gpointer data)
{
  const DocumentJob *job = data;

  if (job->error == NULL)
    {
      g_autofree char *drops = format_describe_drops (job->format, job->recording, job->selection);

      if (job->selection == NULL && job->format->read != NULL && drops == NULL)
        hold_saved_file (job->document, job->paths[0], job->format);
      else
        g_signal_emit_by_name (job->document, "exported", job->paths[0], drops);
    }
  become_idle (data);
}

void
document_save (Document *self, const char *path, const Format *format, const Selection *selection)
{
  static const JobClass class = { save_work, save_done, document_job_free };

  g_return_if_fail (self->state == DOCUMENT_IDLE);

  DocumentJob *job = document_job_new (self);

  job->recording = recording_ref (self->contents.recording);
  job->paths = g_strdupv ((char *[]){ (char *) path, NULL });
  job->format = format;
  job->selection = selection != NULL ? selection_copy (selection) : NULL;
  run_watched (self, DOCUMENT_SAVING, &class, job);
}

Profile *
document_create_profile (Document *self, Recording *recording, const Selection *selection, CallTree **tree)
{
  g_autoptr (Recording) collected = collector_get_recording (self->collector);

  /* The collector waits for names that are on their way, but may have moved on to another recording. */
  if (collected == recording)
    {
      g_autoptr (Profile) profile = collector_create_profile (self->collector, selection);

      if (profile_get_recording (profile) == recording)
        return g_steal_pointer (&profile);
    }
  return profile_new_with_tree (recording, selection, tree);
}

DocumentState
document_get_state (Document *self)
{
  return self->state;
}

const MachineOptions *
document_get_machine_options (Document *self)
{
  return &self->machine;
}

Recording *
document_get_recording (Document *self)
{
  return self->contents.recording;
}

bool
document_has_content (Document *self)
{
  return has_content (self->contents.recording);
}

bool
document_is_recording (Document *self)
{
  return self->state == DOCUMENT_RECORDING || self->state == DOCUMENT_PAUSED;
}

bool
document_is_growing (Document *self)
{
  return document_is_recording (self) || self->state == DOCUMENT_STOPPING ||
         self->state == DOCUMENT_OPENING || self->state == DOCUMENT_STREAMING;
}

bool
document_is_unsaved (Document *self)
{
  return !self->contents.is_saved && self->state != DOCUMENT_OPENING && document_has_content (self);
}

const char *
document_get_path (Document *self)
{
  return self->contents.path;
}

const char *
document_get_title (Document *self)
{
  return self->contents.title;
}

const Format *
document_get_format (Document *self)
{
  return self->contents.format;
}

const char *
document_get_busy_path (Document *self)
{
  return self->busy_path;
}

double
document_get_progress (Document *self)
{
  return progress_get_fraction (&self->progress);
}

Document *
document_new (const MachineOptions *machine)
{
  Document *self = g_object_new (DOCUMENT_TYPE, NULL);

  if (machine != NULL)
    machine_options_copy (&self->machine, machine);
  collector_set_machine_options (self->collector, &self->machine);
  return self;
}

static void
document_finalize (GObject *object)
{
  Document *self = STASHPROF_DOCUMENT (object);

  g_clear_handle_id (&self->tick_source, g_source_remove);
  background_free (self->background);
  collector_free (self->collector);
  autosave_keep (g_steal_pointer (&self->contents.autosave), NULL);
  contents_clear (&self->contents);
  record_options_clear (&self->options);
  machine_options_clear (&self->machine);
  G_OBJECT_CLASS (document_parent_class)->finalize (object);
}

static void
document_class_init (DocumentClass *class)
{
  G_OBJECT_CLASS (class)->finalize = document_finalize;
  g_signal_new ("changed", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new ("tick", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new ("exported", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 2,
                G_TYPE_STRING, G_TYPE_STRING);
  g_signal_new ("cut-off", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
  g_signal_new ("refused", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                G_TYPE_ERROR);
  g_signal_new ("failed", DOCUMENT_TYPE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 1,
                G_TYPE_ERROR);
}

static void
document_init (Document *self)
{
  self->collector = collector_new (document_take_news, self);
  self->background = background_new ();
  record_options_init (&self->options);
  self->contents.recording = collector_get_recording (self->collector);
}

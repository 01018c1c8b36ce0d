#include "ui/session/autosave.h"

#include "lib/formats/format.h"
#include "lib/ingest/live-writer.h"
#include "lib/ingest/runs.h"
#include "lib/os/thread.h"

struct Autosave
{
  Recording *recording;
  SudoUser *user;     /* or NULL */
  Worker *worker;     /* or NULL */
  LiveWriter *writer; /* or NULL */
  bool has_reported;

  /* Owned by the worker until it is joined, except that `error` may be read once `has_failed` is set. */
  Output *output; /* or NULL */
  GError *error;
  atomic_bool has_failed;
};

static void
write_while_growing (gpointer data)
{
  Autosave *self = data;
  G_GNUC_UNUSED g_autoptr (SudoUserRights) rights = sudo_user_take_rights (self->user);

  self->output = runs_create (self->recording, self->user, &self->error);
  self->has_failed = self->output == NULL ||
                     !live_writer_follow (self->writer, self->output, LIVE_WRITER_UPDATE_MS, &self->error) ||
                     !live_writer_finish (self->writer, self->output, &self->error);
}

Autosave *
autosave_new (Recording *recording)
{
  Autosave *self = g_new0 (Autosave, 1);
  g_autoptr (GError) error = NULL;

  self->recording = recording_ref (recording);
  self->user = sudo_user_find ();
  self->writer = live_writer_new (&error);
  if (self->writer != NULL)
    {
      live_writer_add (self->writer, recording);
      self->worker = worker_start ("stashprof-save", write_while_growing, self, &error);
    }
  if (self->worker == NULL)
    {
      self->error = g_steal_pointer (&error);
      self->has_failed = true;
    }
  return self;
}

void
autosave_end (Autosave *self)
{
  if (self->writer != NULL)
    live_writer_end (self->writer);
}

bool
autosave_check (Autosave *self, GError **error)
{
  if (!self->has_failed || self->has_reported)
    return true;
  self->has_reported = true;
  return fail (error, STASHPROF_ERROR_FAILED, "%s\nThe recording is only in memory until you save it.",
               self->error->message);
}

static void
join (Autosave *self)
{
  autosave_end (self);
  worker_join (g_steal_pointer (&self->worker));
}

static void
autosave_free (Autosave *self)
{
  live_writer_free (self->writer);
  output_free (self->output);
  g_clear_error (&self->error);
  sudo_user_free (self->user);
  recording_unref (self->recording);
  g_free (self);
}

/* The partial file of the first try is deleted only once a whole one has been written. */
static bool
retry_write (const Autosave *self, GError **error)
{
  G_GNUC_UNUSED g_autoptr (SudoUserRights) rights = sudo_user_take_rights (self->user);
  g_autoptr (Output) output = runs_create (self->recording, self->user, error);
  const bool is_written = output != NULL &&
                          format_write (&format_stashprof, self->recording, NULL, output, error) &&
                          output_finish (output, error);

  if (is_written || self->output != NULL)
    output_remove (is_written ? self->output : output);
  return is_written;
}

bool
autosave_keep (Autosave *self, GError **error)
{
  bool is_kept;

  if (self == NULL)
    return true;
  join (self);
  is_kept = !self->has_failed || retry_write (self, error);
  autosave_free (self);
  return is_kept;
}

void
autosave_discard (Autosave *self)
{
  if (self == NULL)
    return;

  G_GNUC_UNUSED g_autoptr (SudoUserRights) rights = sudo_user_take_rights (self->user);

  join (self);
  output_remove (self->output);
  autosave_free (self);
}

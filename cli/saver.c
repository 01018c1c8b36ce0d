#include "cli/saver.h"

#include <string.h>
#include <sys/stat.h>

#include "analysis/amounts.h"
#include "base/input-limits.h"
#include "base/thread.h"
#include "cli/cli.h"
#include "collect/file-series.h"
#include "collect/piece-ring.h"
#include "formats/stashprof/writer.h"
#include "store/fact-time.h"
#include "symbols/download.h"

enum
{
  UPDATE_MS = 400, /* a sample is on disk within a second */
};

struct Saver
{
  const Destination *destination;
  Collector *collector;
  Worker *worker;
  Waker ended;
  Progress download;

  /* The collector's thread for pieces owns these while it records, and the worker otherwise. */
  Output *output;     /* NULL until it is needed, unless it is a stream */
  PieceRing *ring;    /* or NULL */
  FileSeries *series; /* of periods or of the ring's dumps; or NULL */
  char *result;       /* what was written */
  uint32_t n_files;
  uint32_t n_failed;
  GError *error;

  pthread_mutex_t lock; /* for the rest */
  Amounts *amounts;     /* of the pieces that have ended; or NULL */
  GPtrArray *messages;
  GHashTable *notes; /* those that have been among the messages */
};

char *
saver_describe_counts (Saver *self, const char *ending, size_t max_bytes)
{
  g_autoptr (Recording) recording = collector_get_recording (self->collector);

  HOLD_LOCK (&self->lock);
  g_autoptr (Amounts) amounts = amounts_new (recording, self->amounts);
  g_autofree char *duration = amounts_describe_duration (amounts);
  g_autofree char *losses = amounts_describe_losses (amounts);
  g_autofree char *rest =
      g_strdup_printf (" in %s, %s; %s", duration != NULL ? duration : "0.0 s", losses, ending);
  g_autofree char *kinds = amounts_describe_kinds (amounts, max_bytes - MIN (strlen (rest), max_bytes));

  return g_strconcat (kinds, rest, NULL);
}

/* Takes the message. */
static void
post (Saver *self, char *message)
{
  HOLD_LOCK (&self->lock);
  g_ptr_array_add (self->messages, message);
}

static void
post_notes_locked (Saver *self, const Recording *recording)
{
  for (size_t i = 0; i < recording_get_n_notes (recording) && g_hash_table_size (self->notes) < LIMIT_NOTES;
       i++)
    if (g_hash_table_add (self->notes, g_strdup (recording_get_note (recording, i))))
      g_ptr_array_add (self->messages, g_strconcat ("warning: ", recording_get_note (recording, i), NULL));
}

GPtrArray *
saver_take_messages (Saver *self, const Recording *recording)
{
  GPtrArray *messages;

  HOLD_LOCK (&self->lock);
  post_notes_locked (self, recording);
  messages = self->messages;
  self->messages = g_ptr_array_new_with_free_func (g_free);
  return messages;
}

static char *
describe_file (const Saver *self, const char *path, const Output *output)
{
  g_autofree char *size = kind_describe_weight (&(KindInfo){ .unit = UNIT_BYTES }, output_tell (output));

  return g_strdup_printf ("wrote %s%s (%s)",
                          self->ring != NULL && piece_ring_has_wrapped (self->ring) ? "the newest events to "
                                                                                    : "",
                          g_str_equal (path, "-") ? "standard output" : path, size);
}

/* Writes the ring if there is one, and else the recording. */
static bool
write_content (const Saver *self, Recording *recording, const Format *format, Output *output, GError **error)
{
  return self->ring != NULL ? piece_ring_write (self->ring, format, output, error)
                            : format_write (format, recording, NULL, output, error);
}

static bool
write_whole (const Saver *self, Recording *recording, const Format *format, Output *output, GError **error)
{
  return write_content (self, recording, format, output, error) && output_finish (output, error);
}

/* A failure does not end the recording: the disk may have room again for the next file. */
static void
write_to_series (Saver *self, Recording *piece)
{
  const int64_t unix_ns = self->ring != NULL ? g_get_real_time () * 1000
                                             : fact_parse_time (recording_find_fact (piece, FACT_STARTED));
  g_autofree char *path = file_series_name_next (self->series, unix_ns);
  g_autoptr (GError) error = NULL;
  g_autoptr (Output) output = output_replace (path, NULL, &error);
  const bool is_written =
      output != NULL && write_content (self, piece, self->destination->format, output, &error);

  /* Folded stacks of an idle period would be an empty file, which nothing opens. */
  if (is_written && output_tell (output) == 0)
    return;
  self->n_files++;
  if (is_written && output_finish (output, &error))
    {
      file_series_add (self->series, path);
      post (self, describe_file (self, path, output));
    }
  else
    {
      self->n_failed++;
      post (self, g_strconcat ("warning: ", error->message, NULL));
    }
}

static void
count_piece (Saver *self, const Recording *piece)
{
  HOLD_LOCK (&self->lock);
  g_autoptr (Amounts) earlier = self->amounts;

  self->amounts = amounts_new (piece, earlier);
  post_notes_locked (self, piece);
}

static void
take_piece (Recording *piece, bool was_asked_for, gpointer data)
{
  Saver *self = data;

  count_piece (self, piece);
  if (self->ring != NULL)
    piece_ring_add (self->ring, piece);
  if (self->ring == NULL || was_asked_for)
    write_to_series (self, piece);
}

static bool
grows (const Saver *self)
{
  return self->series == NULL && self->destination->format == &format_stashprof;
}

static bool
rotates (const Saver *self)
{
  return self->series != NULL && self->ring == NULL;
}

bool
saver_downloads_names (const Saver *self)
{
  return self->series == NULL && downloader_has_servers ();
}

static bool
write_news (Saver *self, SegmentWriter *writer)
{
  segment_writer_update (writer);
  return output_flush (self->output, &self->error);
}

static void
save_growing (gpointer data)
{
  Saver *self = data;
  g_autoptr (Recording) recording = collector_get_recording (self->collector);
  g_autoptr (SegmentWriter) writer = segment_writer_new (recording, self->output);

  for (bool has_ended = false; write_news (self, writer) && !has_ended;)
    has_ended = waker_wait (&self->ended, UPDATE_MS);
  if (self->error != NULL)
    return;
  if (saver_downloads_names (self))
    collector_download_names (self->collector, &self->download);
  segment_writer_finish (writer);
  if (output_finish (self->output, &self->error))
    self->result = describe_file (self, self->destination->path, self->output);
}

/* A recording that the format cannot hold must not be lost. */
static void
rescue (Saver *self, Recording *recording)
{
  g_autofree char *path = g_strconcat (self->destination->path, format_stashprof.extensions[0], NULL);
  g_autoptr (Output) output = output_stream (path, NULL);

  if (output != NULL && write_whole (self, recording, &format_stashprof, output, NULL))
    post (self, describe_file (self, path, output));
}

static void
write_last (Saver *self, Recording *recording)
{
  const bool is_file = self->output == NULL;

  if (self->ring != NULL)
    piece_ring_add (self->ring, recording);
  if (is_file)
    self->output = output_stream (self->destination->path, &self->error);
  if (self->output == NULL)
    return;
  if (write_whole (self, recording, self->destination->format, self->output, &self->error))
    self->result = describe_file (self, self->destination->path, self->output);
  else if (is_file && !output_has_failed (self->output))
    rescue (self, recording);
}

static void
save_at_the_end (gpointer data)
{
  Saver *self = data;
  g_autoptr (Recording) recording = NULL;

  while (!waker_wait (&self->ended, self->output != NULL ? UPDATE_MS : -1))
    if (self->output != NULL && !output_check_reader (self->output, &self->error))
      return;
  recording = collector_get_recording (self->collector);
  if (saver_downloads_names (self))
    collector_download_names (self->collector, &self->download);
  if (rotates (self))
    {
      write_to_series (self, recording);
      self->result = g_strdup_printf ("wrote %u file%s", self->n_files, self->n_files == 1 ? "" : "s");
    }
  else
    write_last (self, recording);
  if (self->error == NULL && self->n_failed > 0)
    fail (&self->error, STASHPROF_ERROR_FAILED, "%u of %u files could not be written", self->n_failed,
          self->n_files);
}

static bool
is_stream (const Destination *destination)
{
  struct stat status;

  return destination_is_standard_output (destination) ||
         (stat (destination->path, &status) == 0 && !S_ISREG (status.st_mode));
}

static bool
open_series (Saver *self, const AlwaysOn *always_on, GError **error)
{
  const bool has_no_place = is_stream (self->destination);
  g_autofree char *default_name = destination_get_default_name (self->destination->format);
  Cutting cutting = { .period_ns = always_on->period_ns, .func = take_piece, .data = self };

  if (has_no_place && always_on->period_ns > 0)
    return fail (error, STASHPROF_ERROR_USAGE,
                 "--rotate writes files, and %s is a stream\nGive -o the name of a file or a directory.",
                 self->destination->path);
  if (always_on->ring_bytes > 0)
    {
      self->ring = piece_ring_new (always_on->ring_bytes);
      cutting.max_bytes = piece_ring_get_piece_bytes (self->ring);
    }
  collector_set_cutting (self->collector, &cutting);
  self->series = file_series_new (has_no_place ? default_name : self->destination->path,
                                  self->destination->format, always_on->n_kept, error);
  return self->series != NULL;
}

static bool
open_output (Saver *self, GError **error)
{
  self->output = output_stream (self->destination->path, error);
  if (self->output == NULL)
    return false;

  /* That was only a trial: a recorder that is killed would leave its empty file behind. */
  if (!grows (self) && !is_stream (self->destination))
    g_clear_pointer (&self->output, output_free);
  return true;
}

Saver *
saver_new (const Destination *destination, const AlwaysOn *always_on, Collector *collector, GError **error)
{
  g_autoptr (Saver) self = g_new (Saver, 1);

  *self = (Saver){
    .destination = destination,
    .collector = collector,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .messages = g_ptr_array_new_with_free_func (g_free),
    .notes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
  if ((always_on->ring_bytes > 0 || always_on->period_ns > 0) && !open_series (self, always_on, error))
    return NULL;
  if ((!rotates (self) && !open_output (self, error)) || !waker_init (&self->ended, error))
    return NULL;
  return g_steal_pointer (&self);
}

void
saver_free (Saver *self)
{
  if (self == NULL)
    return;
  waker_clear (&self->ended);
  output_free (self->output);
  piece_ring_free (self->ring);
  file_series_free (self->series);
  amounts_free (self->amounts);
  g_free (self->result);
  g_clear_error (&self->error);
  g_ptr_array_unref (self->messages);
  g_hash_table_unref (self->notes);
  g_free (self);
}

int
saver_start (Saver *self, GError **error)
{
  self->worker = worker_start ("stashprof-save", grows (self) ? save_growing : save_at_the_end, self, error);
  return self->worker != NULL ? worker_get_fd (self->worker) : -1;
}

void
saver_end (Saver *self)
{
  waker_wake (&self->ended);
}

void
saver_skip_downloads (Saver *self)
{
  progress_cancel (&self->download);
}

bool
saver_finish (Saver *self, GError **error)
{
  g_autoptr (Recording) recording = collector_get_recording (self->collector);
  g_autofree char *summary = NULL;

  worker_join (g_steal_pointer (&self->worker));
  if (self->error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&self->error));
      return false;
    }
  summary = saver_describe_counts (self, self->result, SIZE_MAX);
  cli_warn ("%s", summary);
  destination_warn_of_drops (self->destination, recording, NULL);
  return true;
}

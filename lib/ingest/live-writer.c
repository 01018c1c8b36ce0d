#include "lib/ingest/live-writer.h"

#include "lib/formats/stashprof/writer.h"
#include "lib/os/thread.h"
#include "lib/util/memory.h"

struct LiveWriter
{
  SegmentWriter *segment; /* or NULL */
  Waker waker;
  atomic_bool has_ended;
  pthread_mutex_t lock;
  GQueue waiting; /* the recordings whose writing has not started */
};

LiveWriter *
live_writer_new (GError **error)
{
  LiveWriter self = { .lock = PTHREAD_MUTEX_INITIALIZER };

  return waker_init (&self.waker, error) ? g_memdup2 (&self, sizeof self) : NULL;
}

void
live_writer_free (LiveWriter *self)
{
  if (self == NULL)
    return;
  segment_writer_free (self->segment);
  g_queue_clear_full (&self->waiting, (GDestroyNotify) recording_unref);
  waker_clear (&self->waker);
  g_free (self);
}

void
live_writer_add (LiveWriter *self, Recording *recording)
{
  HOLD_LOCK (&self->lock);
  g_queue_push_tail (&self->waiting, recording_ref (recording));
  waker_wake (&self->waker);
}

static Recording *
pop_waiting (LiveWriter *self)
{
  HOLD_LOCK (&self->lock);
  return g_queue_pop_head (&self->waiting);
}

void
live_writer_skip_to (LiveWriter *self, Recording *recording)
{
  for (Recording *skipped; (skipped = pop_waiting (self)) != NULL;)
    recording_unref (skipped);
  live_writer_add (self, recording);
}

void
live_writer_end (LiveWriter *self)
{
  if (!atomic_exchange (&self->has_ended, true))
    waker_wake (&self->waker);
}

static void
write_updates (LiveWriter *self, Output *output)
{
  for (Recording *next; (next = pop_waiting (self)) != NULL; recording_unref (next))
    {
      if (self->segment != NULL)
        {
          segment_writer_finish (self->segment);
          segment_writer_free (self->segment);
          memory_give_back ();
        }
      self->segment = segment_writer_new (next, output);
    }
  segment_writer_update (self->segment);
}

bool
live_writer_follow (LiveWriter *self, Output *output, int interval_ms, GError **error)
{
  for (;; waker_wait (&self->waker, interval_ms))
    {
      /* Read the flag before writing, so that the last pass includes all that was added before the end. */
      const bool is_last = self->has_ended;

      write_updates (self, output);
      if (!output_flush (output, error))
        return false;
      if (is_last)
        return true;
    }
}

bool
live_writer_finish (LiveWriter *self, Output *output, GError **error)
{
  segment_writer_finish (self->segment);
  return output_finish (output, error);
}

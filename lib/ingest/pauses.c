#include "lib/ingest/pauses.h"

void
pauses_init (Pauses *self)
{
  *self = (Pauses){ .ended = g_async_queue_new_full (g_free) };
}

void
pauses_clear (Pauses *self)
{
  g_async_queue_unref (self->ended);
}

void
pauses_begin (Pauses *self, int64_t time_ns)
{
  if (self->start_ns == 0)
    self->start_ns = time_ns;
}

void
pauses_end (Pauses *self, int64_t time_ns)
{
  const int64_t start_ns = atomic_exchange (&self->start_ns, 0);
  const Mark pause = { PACKAGE_TARNAME, MARK_PAUSE,        NULL, PID_UNKNOWN, PID_UNKNOWN,
                       start_ns,        time_ns - start_ns };

  if (start_ns != 0)
    g_async_queue_push (self->ended, g_memdup2 (&pause, sizeof pause));
}

void
pauses_add_marks (Pauses *self, Recording *recording)
{
  for (Mark *pause; (pause = g_async_queue_try_pop (self->ended)) != NULL; g_free (pause))
    {
      const int64_t resumed_ns = pause->start_ns + pause->duration_ns;
      int64_t start_ns;
      int64_t end_ns;

      if (!recording_get_span (recording, &start_ns, &end_ns))
        continue;
      pause->start_ns = MAX (pause->start_ns, start_ns);
      pause->duration_ns = resumed_ns - pause->start_ns;
      if (pause->duration_ns > 0)
        recording_add_mark (recording, pause);
    }
}

/* Fork and exit events extend the recording during a pause too. */
void
pauses_finish (Pauses *self, Recording *recording)
{
  int64_t start_ns;
  int64_t end_ns;

  recording_get_span (recording, &start_ns, &end_ns);
  pauses_end (self, end_ns);
  pauses_add_marks (self, recording);
}

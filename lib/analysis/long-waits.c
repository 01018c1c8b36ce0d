#include "lib/analysis/long-waits.h"

struct LongWaits
{
  GArray *waits; /* of WaitParts */
  IdMap by_sample;
};

/* Whether the wait is unfinished, and the sample starts in the same state exactly where the wait's last one
 * ends. Stacks are not compared, since each segment of a file has its own ids for them. */
static bool
continues (const Samples *samples, const WaitParts *wait, size_t index)
{
  const Sample last = samples_get (samples, wait->last);

  return samples_get_extra (samples, wait->last, WAIT_EXTRA_COUNT).number == 0 &&
         samples_get_extra (samples, wait->last, WAIT_EXTRA_STATE).text ==
             samples_get_extra (samples, index, WAIT_EXTRA_STATE).text &&
         (uint64_t) (samples_get (samples, index).time_ns - last.time_ns) == last.weight;
}

LongWaits *
long_waits_new (const Samples *samples, size_t length)
{
  LongWaits *self = g_new0 (LongWaits, 1);
  g_auto (IdMap) latest = { 0 }; /* by thread */

  self->waits = g_array_new (FALSE, FALSE, sizeof (WaitParts));
  for (size_t i = 0; i < length; i++)
    {
      const ThreadId thread = samples_get (samples, i).thread;
      uint32_t wait = id_map_lookup (&latest, thread);

      if (wait != ID_NONE && continues (samples, &g_array_index (self->waits, WaitParts, wait), i))
        g_array_index (self->waits, WaitParts, wait).last = i;
      else if (samples_get_extra (samples, i, WAIT_EXTRA_COUNT).number == 0)
        {
          wait = self->waits->len;
          g_array_append_vals (self->waits, &(WaitParts){ i, i }, 1);
          id_map_insert (&latest, thread, wait);
        }
      else
        continue;
      id_map_insert (&self->by_sample, i, wait);
    }
  return self;
}

void
long_waits_free (LongWaits *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->waits);
  id_map_clear (&self->by_sample);
  g_free (self);
}

WaitParts
long_waits_find (const LongWaits *self, size_t index)
{
  const uint32_t wait = id_map_lookup (&self->by_sample, index);

  return wait != ID_NONE ? g_array_index (self->waits, WaitParts, wait) : (WaitParts){ index, index };
}

#include "lib/capture/perf/timer-periods.h"

struct TimerPeriods
{
  uint64_t tick_ns;
  uint32_t n_timers;
  GArray *last_times_ns; /* of a sample, for each CPU and timer */
};

TimerPeriods *
timer_periods_new (uint32_t rate_hz, uint32_t n_timers)
{
  TimerPeriods *self = g_new (TimerPeriods, 1);

  *self = (TimerPeriods){ NS_PER_SECOND / rate_hz, n_timers, g_array_new (FALSE, TRUE, sizeof (int64_t)) };
  return self;
}

void
timer_periods_free (TimerPeriods *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->last_times_ns);
  g_free (self);
}

uint64_t
timer_periods_take (TimerPeriods *self, uint32_t timer, const PerfStamp *stamp, uint64_t period_ns)
{
  const guint index = (guint) MAX (stamp->cpu, 0) * self->n_timers + timer;

  if (index >= self->last_times_ns->len)
    g_array_set_size (self->last_times_ns, index + 1);

  int64_t *last_ns = &g_array_index (self->last_times_ns, int64_t, index);
  const uint64_t gap_ns = (uint64_t) (stamp->time_ns - *last_ns);

  *last_ns = stamp->time_ns;

  /* A late tick comes at any moment of its own period. */
  return gap_ns < period_ns + self->tick_ns ? period_ns : MIN (period_ns, self->tick_ns);
}

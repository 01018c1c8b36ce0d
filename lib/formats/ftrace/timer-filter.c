#include "lib/formats/ftrace/timer-filter.h"

#include "lib/formats/ftrace/cpu-table.h"

enum
{
  TIMERS_PER_CPU = 8,
  INTERVALS_TO_AVERAGE = 16,
  FIRINGS_TO_FORGET_BEAT = 16,

  /* After a late firing the next one comes early, so one short interval proves nothing. */
  SHORT_INTERVALS_TO_REJECT = 2,

  /* The sampler is taken to have stopped once another timer fires this often in a row. */
  FIRINGS_TO_REPLACE = 8,
  FIRINGS_TO_REPLACE_WITH_MISFIT = 64,
};

typedef struct
{
  uint64_t id;
  int64_t fired_ns;           /* 0 before its first firing */
  int64_t misfit_ns;          /* a moving average of how far its intervals are from whole periods */
  uint32_t n_intervals;       /* in that average */
  uint32_t n_short_intervals; /* in a row */
  uint32_t n_lone_firings;    /* since the sampler last fired */
  uint32_t beat_credit;       /* firings left until its last interval of one period is forgotten */
} Timer;

typedef struct
{
  Timer timers[TIMERS_PER_CPU];
  const Timer *sampler; /* or NULL */
} CpuTimers;

struct TimerFilter
{
  int64_t period_ns;
  CpuTable cpus;
};

TimerFilter *
timer_filter_new (int64_t period_ns)
{
  TimerFilter *self = g_new0 (TimerFilter, 1);

  self->period_ns = period_ns;
  cpu_table_init (&self->cpus, sizeof (CpuTimers), g_free);
  return self;
}

void
timer_filter_free (TimerFilter *self)
{
  if (self == NULL)
    return;
  cpu_table_clear (&self->cpus);
  g_free (self);
}

/* A new timer evicts the one that fired least recently, but never the sampler. */
static Timer *
get_timer (CpuTimers *cpu, uint64_t id)
{
  Timer *oldest = cpu->timers + (cpu->sampler == cpu->timers);

  for (Timer *timer = cpu->timers; timer < cpu->timers + TIMERS_PER_CPU; timer++)
    {
      if (timer->id == id)
        return timer;
      if (timer != cpu->sampler && timer->fired_ns < oldest->fired_ns)
        oldest = timer;
    }
  *oldest = (Timer){ .id = id };
  return oldest;
}

static bool
is_on_beat (const TimerFilter *self, int64_t interval_ns)
{
  return ABS (interval_ns - self->period_ns) <= self->period_ns / 8;
}

/* Firings outside the target are not seen, so an interval of our own timer is any whole number of periods. */
static void
add_interval (const TimerFilter *self, Timer *timer, int64_t interval_ns)
{
  const int64_t period_ns = self->period_ns;
  const int64_t rest_ns = interval_ns % period_ns;
  const int64_t misfit_ns =
      interval_ns < period_ns ? period_ns - interval_ns : MIN (rest_ns, period_ns - rest_ns);

  timer->beat_credit =
      is_on_beat (self, interval_ns) ? FIRINGS_TO_FORGET_BEAT : MAX (timer->beat_credit, 1) - 1;
  timer->n_intervals = MIN (timer->n_intervals + 1, INTERVALS_TO_AVERAGE);
  timer->misfit_ns += (MIN (misfit_ns, period_ns / 8) - timer->misfit_ns) / timer->n_intervals;
  timer->n_short_intervals =
      interval_ns < period_ns / 2 ? MIN (timer->n_short_intervals + 1, SHORT_INTERVALS_TO_REJECT) : 0;
}

static bool
is_better (const TimerFilter *self, const Timer *timer, const Timer *sampler, int64_t interval_ns)
{
  const int64_t margin_ns = self->period_ns / 50;

  /* A timer of twice our period fits as well as ours, so a small lead counts only after a one-period
   * interval. */
  if (timer->misfit_ns + (is_on_beat (self, interval_ns) ? 1 : 3) * margin_ns < sampler->misfit_ns)
    return true;

  /* This timer fires every period, and the sampler has not done so lately. */
  if (is_on_beat (self, interval_ns) && sampler->beat_credit == 0 && timer->n_lone_firings > 1 &&
      timer->misfit_ns <= sampler->misfit_ns + margin_ns)
    return true;
  return timer->n_lone_firings >=
         (timer->misfit_ns < self->period_ns / 16 ? FIRINGS_TO_REPLACE : FIRINGS_TO_REPLACE_WITH_MISFIT);
}

/* The firing at which a timer becomes the sampler is not a sample. Otherwise each switch between two timers
 * of our period would add one. */
bool
timer_filter_accepts (TimerFilter *self, uint64_t timer_id, int32_t cpu_id, int64_t time_ns)
{
  CpuTimers *cpu = cpu_table_get (&self->cpus, cpu_id);
  Timer *timer = get_timer (cpu, timer_id);
  const int64_t interval_ns = MAX (time_ns - timer->fired_ns, 0);

  if (timer->fired_ns != 0)
    add_interval (self, timer, interval_ns);
  timer->fired_ns = time_ns;
  if (cpu->sampler == NULL)
    cpu->sampler = timer;
  if (cpu->sampler == timer)
    {
      for (Timer *other = cpu->timers; other < cpu->timers + TIMERS_PER_CPU; other++)
        other->n_lone_firings = 0;
      return timer->n_short_intervals < SHORT_INTERVALS_TO_REJECT;
    }

  timer->n_lone_firings += interval_ns >= self->period_ns - self->period_ns / 8;
  if (timer->n_intervals > 0 && is_better (self, timer, cpu->sampler, interval_ns))
    cpu->sampler = timer;
  return false;
}

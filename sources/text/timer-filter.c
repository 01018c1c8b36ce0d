#include "sources/text/timer-filter.h"

#include "sources/text/cpu-table.h"

enum
{
  /* After a late firing the next one comes early, so one short interval proves nothing. */
  SHORT_INTERVALS_TO_REJECT = 4,
  TIMERS_PER_CPU = 8,
  INTERVALS_TO_AVERAGE = 16,
};

typedef struct
{
  uint64_t id;
  int64_t fired_ns;
  uint32_t n_short_intervals;
  int64_t drift_ns; /* a moving average of how much its intervals exceed our period */
} Timer;

typedef struct
{
  Timer timers[TIMERS_PER_CPU];
  const Timer *sampler; /* the one that was last accepted, or NULL */
  int32_t tid;          /* the thread that it sampled */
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

/* A new timer takes the place of the one that has been silent longest. */
static Timer *
get_timer (CpuTimers *cpu, uint64_t id)
{
  Timer *oldest = cpu->timers;

  for (Timer *timer = cpu->timers; timer < cpu->timers + TIMERS_PER_CPU; timer++)
    {
      if (timer->id == id)
        return timer;
      if (timer->fired_ns < oldest->fired_ns)
        oldest = timer;
    }
  *oldest = (Timer){ .id = id };
  return oldest;
}

static bool
is_too_fast (const Timer *timer)
{
  return timer->n_short_intervals >= SHORT_INTERVALS_TO_REJECT;
}

/* A round rate such as 1000 Hz is within the slack of our default one, but its samples would miscount. */
static bool
keeps_better_time (const TimerFilter *self, const Timer *timer, const Timer *sampler)
{
  return ABS (sampler->drift_ns) > ABS (timer->drift_ns) + self->period_ns / 50;
}

bool
timer_filter_accepts (TimerFilter *self, uint64_t timer_id, int32_t cpu_id, int32_t tid, int64_t time_ns)
{
  CpuTimers *cpu = cpu_table_get (&self->cpus, cpu_id);
  Timer *timer = get_timer (cpu, timer_id);
  int64_t slack_ns = self->period_ns / 8;
  int64_t interval_ns = time_ns - timer->fired_ns;
  bool is_on_beat = ABS (interval_ns - self->period_ns) <= slack_ns;

  timer->fired_ns = time_ns;
  timer->drift_ns +=
      (CLAMP (interval_ns - self->period_ns, -slack_ns, slack_ns) - timer->drift_ns) / INTERVALS_TO_AVERAGE;
  if (interval_ns < self->period_ns - slack_ns)
    timer->n_short_intervals = MIN (timer->n_short_intervals + 1, 2 * SHORT_INTERVALS_TO_REJECT);
  else if (!is_too_fast (timer))
    timer->n_short_intervals = 0;
  else
    timer->n_short_intervals--;
  if (is_too_fast (timer))
    return false;

  if (cpu->sampler != NULL && cpu->sampler != timer && cpu->tid == tid && !is_too_fast (cpu->sampler) &&
      time_ns - cpu->sampler->fired_ns < self->period_ns + slack_ns)
    {
      if (is_on_beat && keeps_better_time (self, timer, cpu->sampler))
        cpu->sampler = timer;
      return false;
    }
  cpu->sampler = timer;
  cpu->tid = tid;
  return true;
}

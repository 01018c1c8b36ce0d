/* Decides how much time the sample of a CPU's timer stands for. Some kernels add the ticks that the timer
 * skipped to the period of the late one. They are the target's only if the tick before them was too: the CPU
 * may have been idle, or have run someone else. Use it from one thread, in time order. */
#pragma once

#include "lib/formats/perf/record.h"

typedef struct TimerPeriods TimerPeriods;

TimerPeriods *timer_periods_new (uint32_t rate_hz, uint32_t n_timers);
void timer_periods_free (TimerPeriods *self);

/* Takes each of the target's samples, and returns its period without the skipped ticks of others. */
uint64_t timer_periods_take (TimerPeriods *self, uint32_t timer, const PerfStamp *stamp, uint64_t period_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TimerPeriods, timer_periods_free)

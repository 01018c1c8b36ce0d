/* Separates our sampling timers from another profiler's, which run the same kernel function. Use it from one
 * thread. The trace does not name a timer's owner, so on each CPU the timer whose intervals best match our
 * period is taken as ours (the "sampler"). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct TimerFilter TimerFilter;

TimerFilter *timer_filter_new (int64_t period_ns);
void timer_filter_free (TimerFilter *self);

/* Takes each firing, in order, and says whether it is a sample. */
bool timer_filter_accepts (TimerFilter *self, uint64_t timer, int32_t cpu, int64_t time_ns);

/* Tells our sampling timers from those of another profiler, which fire the same kernel function.
 * The trace does not say whose a timer is, so this goes by their rhythm: each CPU is sampled by one timer,
 * the one that keeps best to our period. Use it from one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct TimerFilter TimerFilter;

TimerFilter *timer_filter_new (int64_t period_ns);
void timer_filter_free (TimerFilter *self);

/* Takes each firing, in order, and says whether it is a sample. */
bool timer_filter_accepts (TimerFilter *self, uint64_t timer, int32_t cpu, int64_t time_ns);

/* Makes a timer fire on each CPU at the sampling rate, for ftrace to catch. They are perf `cpu-clock`
 * counters that nothing reads. Timers that tasks inherit would miss every task shorter than a period.
 * Use it from one thread at a time. */
#pragma once

#include "lib/util/error.h"

#include <stdint.h>

/* The timers' file descriptors, which the array closes. They start stopped. */
GArray *cpu_timers_open (int64_t period_ns, GError **error);

/* After a stop, no timer is in the middle of firing. */
void cpu_timers_set_running (const GArray *timers, bool is_running);

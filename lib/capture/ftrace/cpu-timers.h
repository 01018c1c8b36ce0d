/* Makes a timer fire on each CPU at the sampling rate, for ftrace to catch. They are perf `cpu-clock`
 * counters that nothing reads. Timers that tasks inherit would miss every task shorter than a period.
 * Use it from one thread at a time. */
#pragma once

#include "lib/util/error.h"

#include <stdint.h>

typedef struct CpuTimers CpuTimers;

/* It starts stopped, and with no timer. */
CpuTimers *cpu_timers_new (int64_t period_ns);
void cpu_timers_free (CpuTimers *self);

bool cpu_timers_add_all_cpus (CpuTimers *self, GError **error);

/* After a stop, no firing is under way. */
void cpu_timers_set_running (const CpuTimers *self, bool is_running);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CpuTimers, cpu_timers_free)

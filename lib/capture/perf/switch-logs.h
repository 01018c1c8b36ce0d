/* Tells what a thread has done since one of its samples. Each thread that is asked about gets a small ring of
 * its latest context switches, which takes no privilege. Use it from one thread. */
#pragma once

#include "lib/capture/perf-events/plan.h"

typedef struct SwitchLogs SwitchLogs;

typedef struct
{
  const struct perf_event_mmap_page *ring; /* NULL if the kernel refused it */
  int errnum;                              /* of that refusal */
  int64_t opened_ns;
  int64_t time_offset_ns;
  int32_t own_tid; /* as live_thread_read_own_tid() gives it */
} SwitchLog;

/* `plan` outlives the logs. */
SwitchLogs *switch_logs_new (const PerfPlan *plan);
void switch_logs_free (SwitchLogs *self);

/* Starts the log if the thread has none. Valid until the next call. */
const SwitchLog *switch_logs_get (SwitchLogs *self, const Thread *thread);

/* How long the thread has run since `since_ns`; exact if it was running then. INT64_MAX if it has slept
 * meanwhile, or the log does not reach back that far. */
int64_t switch_log_measure_run (const SwitchLog *self, int64_t since_ns);

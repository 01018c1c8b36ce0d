/* Makes the kernel report the CPU time of each thread and process that the target starts, at its exit. Use it
 * from one thread at a time. */
#pragma once

#include "lib/capture/perf-events/plan.h"
#include "lib/formats/perf/queue.h"

typedef struct PerfThreadTimes PerfThreadTimes;

/* The time that a thread ran on one CPU. */
typedef struct
{
  int32_t pid;
  int32_t tid;
  int32_t cpu;
  int64_t time_ns;
  int64_t cpu_ns;
} PerfThreadTime;

/* Call it before any other event is opened on the processes. If they have many threads, only descendants of
 * the first threads are covered. NULL if file descriptors run out. */
PerfThreadTimes *perf_thread_times_new (const PerfPlan *plan, const int32_t *pids, size_t n_pids);
void perf_thread_times_free (PerfThreadTimes *self);

/* Call it after the sample rings are mapped. False if too little lockable memory is left. */
bool perf_thread_times_open_rings (PerfThreadTimes *self, const PerfPlan *plan);

/* Moves the reports from the rings into the queue. */
void perf_thread_times_collect (PerfThreadTimes *self, PerfQueue *records);

/* False for any other record. */
bool perf_thread_times_parse (const PerfThreadTimes *self, const PerfRecord *record, PerfThreadTime *report);

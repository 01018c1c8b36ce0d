/* One CPU's rings, and the file descriptors of the events that write to them. Use it from one thread at a
 * time. A call that fails sets errno. */
#pragma once

#include "lib/capture/perf-events/plan.h"
#include "lib/capture/perf-events/ring.h"

enum
{
  PERF_MIN_RING_BYTES = 128 << 10,
};

typedef struct
{
  const PerfPlan *plan;
  int number;
  bool is_offline;               /* at the last attempt to open its own events */
  PerfRing *rings[PERF_N_LANES]; /* NULL for a lane that is not in use */
  GArray *descriptors;
  uint64_t enabled_ns; /* of one of its own events, when that was last read */
  uint64_t n_lost_by_closed;
} PerfCpu;

PerfCpu *perf_cpu_new (const PerfPlan *plan, int number, size_t ring_size);
void perf_cpu_free (PerfCpu *self);

/* Opens an event of the plan, disabled. `pid` and `flags` are as for perf_event_open(); `*id` identifies its
 * records. */
bool perf_cpu_open_event (PerfCpu *self, uint32_t index, int pid, unsigned long flags, uint64_t *id);
bool perf_cpu_enable_last (const PerfCpu *self);

/* Closes the CPU's own events. Those of threads stay, since they outlast a time offline. */
void perf_cpu_detach (PerfCpu *self);

/* Enables or disables the events that pause, or with `trackers` all the others. */
bool perf_cpu_switch_events (const PerfCpu *self, bool trackers, bool on);

/* Has each sample that a clock writes send a signal to the calling thread; none for 0. */
void perf_cpu_signal_samples (const PerfCpu *self, int signal_number);

/* False if the CPU has no events of its own, or has been offline since before the previous call. */
bool perf_cpu_is_attached (PerfCpu *self);

/* This CPU's part of perf_counters_count_lost() and of perf_counters_count_events(). */
uint64_t perf_cpu_count_lost (const PerfCpu *self);
uint64_t perf_cpu_count_events (const PerfCpu *self, const PerfPlannedEvent *event);

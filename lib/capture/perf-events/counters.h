/* The open descriptors of a plan's events: one for each event, CPU and target, all of one CPU and lane
 * writing to one ring. Use it from one thread at a time. */
#pragma once

#include "lib/capture/perf-events/plan.h"
#include "lib/capture/perf-events/ring.h"

typedef struct PerfCounters PerfCounters;

/* What the descriptors' owner must learn of. The function may be called by any call on the counters. */
typedef struct
{
  void (*opened) (uint32_t event, uint64_t id, gpointer data); /* before the id is in any record */
  void (*noted) (const char *note, gpointer data);
  gpointer data;
} PerfCountersListener;

/* Sampling is off. Processes are tracked at once, and CPUs from when it is first turned on.
 * `plan` outlives the counters. */
PerfCounters *perf_counters_new (const PerfPlan *plan,
                                 const SourceOptions *options,
                                 PerfCountersListener listener,
                                 GError **error);
void perf_counters_free (PerfCounters *self);

bool perf_counters_set_sampling (PerfCounters *self, bool on, GError **error);
void perf_counters_get_poll_fds (const PerfCounters *self, GArray *fds);

/* CPUs keep their index, and rings last as long as the counters. A lane that is not in use has NULL. */
guint perf_counters_get_n_cpus (const PerfCounters *self);
int perf_counters_get_cpu_number (const PerfCounters *self, guint index);
PerfRing *perf_counters_get_ring (const PerfCounters *self, guint index, PerfLane lane);

/* Takes up the CPUs that have come online since the last call, or have been away and back. */
void perf_counters_follow_cpus (PerfCounters *self);

/* The records that did not fit in the rings, by the kernel's count; 0 before Linux 6.0. It leaves out the
 * lanes whose losses cost no event. */
uint64_t perf_counters_count_lost (const PerfCounters *self);

/* How often one of the plan's events has happened while sampling was on, by the kernel's count. */
uint64_t perf_counters_count_events (const PerfCounters *self, uint32_t event);

/* The threads, as int, that started while we attached: see duplicates.h. */
const GArray *perf_counters_get_late_threads (const PerfCounters *self);

/* Of each lane that is drained. */
size_t perf_counters_get_ring_size (const PerfCounters *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfCounters, perf_counters_free)

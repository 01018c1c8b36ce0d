/* The processes from which the kernel has taken the tracker, and which eBPF programs follow instead: see
 * bpf/targets-record.h. Use it from the worker, in time order. */
#pragma once

#include "lib/capture/bpf/reader.h"
#include "lib/capture/perf-events/plan.h"

typedef struct Untracked Untracked;

Untracked *untracked_new (const PerfPlan *plan);
void untracked_free (Untracked *self);

/* Takes every event but samples. The kernel reports the removal of a process's events as its exit, for which
 * this returns true, and notes to `sink` what else is no longer recorded. */
bool untracked_is_false_exit (Untracked *self, const Event *event, const EventSink *sink);

/* Emits the event of a record of PRODUCER_TARGETS. False if the record is malformed. */
bool
untracked_decode (Untracked *self, const KernelRecord *record, const PerfStamp *stamp, const EventSink *sink);

/* Builds a recording by hand, with the times, threads, weights and source lines that a test needs. */
#pragma once

#include "lib/analysis/profile.h"

#define NS_PER_MS INT64_C (1000000)

/* The recording starts at this time on its own clock. */
#define SKETCH_ORIGIN_NS (1000 * NS_PER_SECOND)

/* A recording with one kind of sample; NULL for `cpu`. */
Recording *sketch_new (const KindInfo *kind);

/* A thread of the process `pid`, which is added under `name` if it is new. */
ThreadId sketch_add_thread (Recording *self, const char *name, int32_t pid, int32_t tid);

/* `stack` is "outer;inner", and `time_ms` counts from the start. A frame is
 * NAME[#FIRST_LINE][:LINE][@MODULE].
 * - A name that starts with "sys_" is the kernel's, and one that starts with "vm_" is plumbing.
 * - One that starts with "[unknown" or has "+0x" is unnamed.
 * - One that has " Python ", or whose module ends in ".py", is a script's, with its lines in that module.
 * - Other lines are in /src/sketch.c. */
void
sketch_add_sample (Recording *self, ThreadId thread, int64_t time_ms, const char *stack, uint64_t weight);

/* Of everything. */
Profile *sketch_profile (Recording *self);

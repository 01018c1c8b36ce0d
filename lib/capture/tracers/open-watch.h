/* Looks a file up in /proc the moment that it has been opened, since it may be closed microseconds later.
 *
 * Each CPU has a thread, bound to it and of real-time priority, which the kernel wakes as the call returns.
 * That thread takes the CPU from the caller for the time of one readlink(). Where it may not, it comes later
 * and misses more. Make and free the watch on one thread. */
#pragma once

#include "lib/capture/tracers/fd-lookups.h"
#include "lib/capture/tracers/syscalls.h"
#include "lib/capture/tracers/tracer.h"

typedef struct OpenWatch OpenWatch;

/* Adds its probes to the plan. `fields` and `lookups` outlive the watch. */
OpenWatch *open_watch_new (const TracerSetup *setup,
                           const TracingDir *dir,
                           const Tracepoint *enter,
                           const Tracepoint *leave,
                           const SyscallFields *fields,
                           FdLookups *lookups,
                           GError **error);
bool open_watch_start (OpenWatch *self, const PerfCounters *counters, GError **error);
void open_watch_free (OpenWatch *self);

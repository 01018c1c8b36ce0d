/* Looks up a file in /proc as soon as it is opened, since it may be closed microseconds later. Each CPU has a
 * pinned real-time thread, which the kernel wakes as the call returns and which preempts the caller for one
 * readlink(). Without permission for that priority it runs later and misses more names. Create and free the
 * watch on one thread. */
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

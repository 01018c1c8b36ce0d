/* Helpers for the processes or the cgroup that an engine records. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/error.h"

/* The threads of a process, as int; none if it is gone, or if /proc is of another pid namespace. */
GArray *perf_target_list_threads (int pid);

/* A descriptor for the cgroup that is the directory `name`, or has that name under a cgroup mount that
 * perf can use. -1 on failure. */
int perf_target_open_cgroup (const char *name, GError **error);

/* Until its exec, a launched command is a copy of the profiler. Returns true for samples, allocations and
 * frees from that time. Clears `*awaits_exec` at the exec, or at a loss that may have included the exec. */
bool target_is_before_exec (bool *awaits_exec, const Event *event);

/* What the engines need to know of the processes or the cgroup that they record. Any thread may call these.
 */
#pragma once

#include "lib/event.h"
#include "lib/util/error.h"

/* The threads of a process, as int; none if it is gone, or if /proc is of another pid namespace. */
GArray *perf_target_list_threads (int pid);

/* A descriptor for the cgroup that is the directory `name`, or has that name under a cgroup mount that
 * perf can use. -1 on failure. */
int perf_target_open_cgroup (const char *name, GError **error);

/* Until its exec, a launched command is a copy of the profiler. This is true for what was measured of it in
 * that time. It clears `*awaits_exec` at the exec, and at a loss that may have held the exec. */
bool target_is_before_exec (bool *awaits_exec, const Event *event);

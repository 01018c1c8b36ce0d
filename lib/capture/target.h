/* Finds what the perf engine attaches to. Any thread may call these. */
#pragma once

#include "lib/util/error.h"

/* The threads of a process, as int; none if it is gone, or if /proc is of another pid namespace. */
GArray *perf_target_list_threads (int pid);

/* A descriptor for the cgroup that is the directory `name`, or has that name under a cgroup mount that
 * perf can use. -1 on failure. */
int perf_target_open_cgroup (const char *name, GError **error);

/* perf_event_open and the settings that govern it. Any thread may call these. */
#pragma once

#include <linux/perf_event.h>

#include "lib/util/error.h"

/* Returns a close-on-exec file descriptor, or -1 with errno set. Raises the soft limit on open files if
 * needed. */
int perf_kernel_open (const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* After a call that set errno: true if that ran into the soft limit on open files, which is now higher. */
bool perf_kernel_raise_file_limit (void);

/* The value of the sysctl kernel.perf_event_NAME. */
int64_t perf_kernel_get_setting (const char *name, int64_t fallback);

/* The numbers of the CPUs that the machine has, online or not, as int. */
GArray *perf_kernel_list_cpus (void);

/* Sets `error` for a failed perf_kernel_open(), naming the limit that stopped it, and returns false.
 * `target` completes "cannot record", and `paranoia` is the highest setting that allows it. */
bool perf_kernel_explain (GError **error, int errnum, const char *target, int paranoia);

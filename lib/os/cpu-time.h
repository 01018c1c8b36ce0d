/* The CPU time that the kernel has counted so far, or -1 where it does not tell. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of all its threads, ended ones too. A zombie still has it. */
int64_t process_read_cpu_ns (int32_t pid);

/* Of all CPUs together. */
int64_t machine_read_cpu_ns (const char *proc_dir);

int64_t cgroup_read_cpu_ns (int cgroup_fd);

/* Whether samples fall short of a count by more than chance. The machine's count is itself sampled, at the
 * scheduler's tick, so a small difference means nothing. */
bool cpu_time_is_missing (double counted_ns, double missing_ns, double period_ns);

/* Reads the CPU time that the kernel has counted so far; -1 if unavailable. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Includes threads that have exited. Works for a zombie too. */
int64_t process_read_cpu_ns (int32_t pid);

/* Of all CPUs together. */
int64_t machine_read_cpu_ns (const char *proc_dir);

int64_t cgroup_read_cpu_ns (int cgroup_fd);

/* Whether the samples fall short of the counted CPU time by more than chance explains. The kernel's count is
 * itself sampled at the scheduler tick, so a small difference means nothing. */
bool cpu_time_is_missing (double counted_ns, double missing_ns, double period_ns);

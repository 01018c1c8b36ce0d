/* How much more memory this process can take before an allocation fails or the kernel kills it. Any thread
 * may call it. */
#pragma once

#include <stdint.h>

/* The smallest headroom under physical memory, the resource limits and the cgroup limits. `root` is the
 * directory that holds `proc` and `sys`. */
uint64_t memory_room_measure (const char *root);

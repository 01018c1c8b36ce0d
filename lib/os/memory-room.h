/* How much more memory this process can take before an allocation fails or the kernel kills it. Any thread
 * may call it. */
#pragma once

#include <stdint.h>

/* The least that the machine, the resource limits and the cgroups leave, given what the process has already.
 * `root` is the directory that holds `proc` and `sys`. */
uint64_t memory_room_measure (const char *root);

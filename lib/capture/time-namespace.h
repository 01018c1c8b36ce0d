/* A time namespace shifts the CLOCK_MONOTONIC of its processes, but not the times in the kernel's records.
 * Any thread may call these. */
#pragma once

#include <stdint.h>

/* The inode of our time namespace; 0 if the kernel has no time namespaces. */
uint32_t time_namespace_get_id (void);

/* How far our CLOCK_MONOTONIC is ahead of the kernel's. */
int64_t time_namespace_get_offset_ns (void);

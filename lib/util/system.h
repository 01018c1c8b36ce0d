/* Constants of this machine, and the limits of this process. Any thread may call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

size_t system_get_page_bytes (void);
uint64_t system_get_memory_bytes (void);

/* The unit of the times in /proc. */
int64_t system_get_tick_ns (void);

/* The limit in force on an RLIMIT_ resource; UINT64_MAX if there is none. It is safe after a fork. */
uint64_t system_get_limit (int resource);

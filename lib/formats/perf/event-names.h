/* The names that perf gives the kernel's generic events. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if no generic event is called `name`. */
bool perf_name_parse (const char *name, uint32_t *type, uint64_t *config);

/* A name for any event: "type 4 config 0x1c2" if it is not generic. The caller frees it. */
char *perf_name_of (uint32_t type, uint64_t config);

/* perf opens an event once per core type of a hybrid CPU. Strips the core type: "cpu_atom/cycles/P" becomes
 * "cycles:P". The caller frees the result. NULL for a name of another form. */
char *perf_name_without_core (const char *name);

/* Whether the event counts nanoseconds. */
bool perf_is_clock (uint32_t type, uint64_t config);

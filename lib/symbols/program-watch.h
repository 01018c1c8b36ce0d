/* Detects new mappings and execs through /proc, for engines that have no events for them. Nothing here fails
 * or keeps a pointer. Use it from the thread that owns the process table. */
#pragma once

#include "lib/os/proc-dir.h"
#include "lib/symbols/address-space.h"

/* One for each process; it starts as zeros. */
typedef struct
{
  int64_t maps_read_ns; /* its owner sets this, by clock_now_ns() */
  int64_t program_seen_ns;
  uint64_t program_inode;
} ProgramWatch;

/* Whether the maps in `space` should be read again before resolving the user frames of `stack`. */
bool program_watch_maps_may_be_stale (const ProgramWatch *self,
                                      const AddressSpace *space,
                                      const EventStack *stack);

/* Whether the executable has changed since the last check. Checks at most once a millisecond. */
bool program_watch_may_have_run_exec (ProgramWatch *self, const ProcDir *proc, int32_t pid);

/* Whether the newly read `maps` (EventMap) belong to a different program than `name` and `space` do. */
bool program_was_replaced (
    ProcDir *proc, int32_t pid, const char *name, const AddressSpace *space, const GArray *maps);

/* Whether one of `maps`, of EventMap, has that address. */
bool program_holds_address (const GArray *maps, uint64_t address);

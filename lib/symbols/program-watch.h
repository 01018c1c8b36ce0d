/* Guesses from /proc when a live process has mapped something or run another program, for engines whose
 * events do not tell. Nothing here fails or keeps a pointer. */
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

/* Whether the maps in `space` are too old to place the user frames of `stack`. */
bool program_watch_maps_may_be_stale (const ProgramWatch *self,
                                      const AddressSpace *space,
                                      const EventStack *stack);

/* Whether the program's file has changed since the last look. It looks at most once a millisecond. */
bool program_watch_may_have_run_exec (ProgramWatch *self, const ProcDir *proc, int32_t pid);

/* Whether `maps`, of EventMap and just read, are of another program than the one with `name` and `space`. */
bool program_was_replaced (
    ProcDir *proc, int32_t pid, const char *name, const AddressSpace *space, const GArray *maps);

/* Whether one of `maps`, of EventMap, has that address. */
bool program_holds_address (const GArray *maps, uint64_t address);

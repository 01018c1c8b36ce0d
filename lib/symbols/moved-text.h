/* Recognizes text that a loader has copied to anonymous memory at the same address, to get huge pages. It is
 * still the code of its file. Use it from the thread that owns the process table. */
#pragma once

#include "lib/os/proc-dir.h"
#include "lib/symbols/address-space.h"

/* Whether a new mapping is such a copy of what `space` has there. `proc` is the live /proc, or NULL. */
bool moved_text_is_announced (AddressSpace *space, const EventMap *map, const ProcDir *proc, int32_t pid);

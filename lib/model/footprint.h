/* Estimates of the memory that a recording takes, together with a profile of it. They count address space,
 * touched or not. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

/* It takes a step for each kind. */
uint64_t footprint_of_recording (const Recording *recording);

/* The part of that which is in use: without the blocks that each kind starts with. */
uint64_t footprint_of_rows (const Recording *recording);

/* What the call tree takes on top of that, because a frame may stand for many functions. The bound takes
 * a pass over the namings, and the other a pass over the nodes. */
uint64_t footprint_bound_inlined (const Recording *recording);
uint64_t footprint_of_inlined (const Recording *recording);

/* Estimates of the memory that a recording takes, together with a profile of it. They count address space,
 * touched or not. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

/* Takes time proportional to the number of kinds. */
uint64_t footprint_of_recording (const Recording *recording);

/* The same without the first blocks that each kind reserves. */
uint64_t footprint_of_rows (const Recording *recording);

/* The call tree's extra memory for inlined functions. The upper bound takes a pass over the namings; the
 * closer estimate takes a pass over the stack nodes. */
uint64_t footprint_bound_inlined (const Recording *recording);
uint64_t footprint_of_inlined (const Recording *recording);

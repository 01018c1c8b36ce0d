/* Where the functions of a binary begin and end, as its .eh_frame tells even when it is stripped.
 * Use it from one thread. */
#pragma once

#include "lib/symbols/elf-file.h"

typedef struct UnwindRanges UnwindRanges;

/* The section is read at the first look-up. */
UnwindRanges *unwind_ranges_new (Binary *binary);
void unwind_ranges_free (UnwindRanges *self);

/* False outside every function. */
bool unwind_ranges_find_start (UnwindRanges *self, uint64_t address, uint64_t *start);

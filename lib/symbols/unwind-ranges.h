/* Where the functions of a binary begin and end, as its .eh_frame tells even when it is stripped.
 * Use it from one thread. */
#pragma once

#include "lib/symbols/elf-file.h"

/* The caller sets `binary`, and frees `functions`. */
typedef struct
{
  Binary *binary;
  GArray *functions; /* sorted; NULL until the first lookup reads the section */
} UnwindRanges;

/* False outside every function. */
bool unwind_ranges_find_start (UnwindRanges *self, uint64_t address, uint64_t *start);

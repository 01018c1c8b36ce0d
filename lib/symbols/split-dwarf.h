/* Finds the entries that -gsplit-dwarf leaves in .dwo files, or in a .dwp file from elfutils 0.191 on.
 * Use it on the thread of the Dwarf. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

/* The caller creates and frees both members. */
typedef struct
{
  char *path;         /* of the file with the skeleton units; NULL if unknown */
  GHashTable *copied; /* the set of Elf files read so far; a .dwp file holds many units */
} SplitDwarf;

/* Sets `unit` to the whole unit for a skeleton, and adds the size of a file that is read for the first time
 * to `n_bytes`. False if there is none of the same build. */
bool split_dwarf_find_unit (SplitDwarf *self, Dwarf_Die *skeleton, Dwarf_Die *unit, uint64_t *n_bytes);

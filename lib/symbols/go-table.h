/* The table of functions, lines and inlined calls that Go's runtime keeps for its own stack traces, and that
 * stripping therefore leaves in place. It is copied from the file, and decoded one address at a time. Use it
 * from one thread. */
#pragma once

#include "lib/symbols/elf-file.h"
#include "lib/symbols/symbol.h"

typedef struct GoTable GoTable;

/* Judges by the section headers alone. */
bool go_table_is_present (const ElfFile *file);

/* NULL for a table from before Go 1.18, or one that does not fit the file's code. It does not keep `file`. */
GoTable *go_table_new (ElfFile *file);
void go_table_free (GoTable *self);

/* Fills the empty `symbols` with the function at `address` and each call inlined there; leaves it empty if
 * the address is not Go's. The first one's `start` is an address. The text lives as long as `self`. */
void go_table_resolve (const GoTable *self, uint64_t address, GArray *symbols);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (GoTable, go_table_free)

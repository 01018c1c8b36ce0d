/* The table of functions that Go's runtime keeps for its own stack traces, and that stripping therefore
 * leaves in place. Use it on the file's thread. */
#pragma once

#include "lib/symbols/elf-file.h"
#include "lib/symbols/symbol-table.h"

bool go_table_is_present (const ElfFile *file);

/* Adds nothing for a table from before Go 1.18, or one that does not fit the file's code. */
void go_table_add_symbols (ElfFile *file, SymbolTable *table);

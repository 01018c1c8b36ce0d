/* Distinguishes functions merged by identical code folding from mere aliases of one function. Any thread may
 * call it. */
#pragma once

#include "lib/symbols/elf-file.h"

/* Whether the file's linker can fold. With GNU ld only the compiler folds, and only unexported functions. */
bool folded_names_linker_can_fold (ElfFile *file);

/* True for gold, which drops the symbol of a folded static function, so that only DWARF lists it. */
bool folded_names_linker_drops_symbols (const ElfFile *file);

/* `names` are the symbols at one address, the preferred one first. Returns "a | b", demangled, for the caller
 * to free; or NULL if they are all aliases of one function. */
char *folded_names_join (const char *const *names, size_t n_names);

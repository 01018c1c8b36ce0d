/* Tells functions that a linker or compiler has folded into one, because their code is the same, from the
 * aliases of one function. Any thread may call it. */
#pragma once

#include "lib/symbols/elf-file.h"

/* GNU ld cannot, so there only the compiler folds, and only functions that are not exported. */
bool folded_names_linker_can_fold (ElfFile *file);

/* gold keeps no symbol for a static function that it folds away, so only DWARF tells of that. */
bool folded_names_linker_drops_symbols (const ElfFile *file);

/* `names` are those at an address, the preferred one first. Gives "a | b", demangled, for the
 * caller to free; or NULL if they are all names of one function. */
char *folded_names_join (const char *const *names, size_t n_names);

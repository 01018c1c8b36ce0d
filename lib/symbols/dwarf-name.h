/* The name of a function in DWARF, with its namespaces and classes. Use it on the thread of its Dwarf. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* `die` is a function or an inlined call. NULL if it has no name. The caller frees it. */
char *dwarf_name_of (Dwarf_Die *die, bool language_has_scopes);

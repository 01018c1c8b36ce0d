/* Unexported hooks, each bound to one definition of an allocator function. A process may use several
 * definitions of one name: a plug-in may call the C library's malloc() while the program uses jemalloc's. */
#pragma once

#include "preload/allocator-api.h"

/* Returns the address of a new hook, or `definition` if none is left. `visit_blocks` is the allocator's
 * mi_heap_visit_blocks(), or 0. Call it from one thread. */
uintptr_t bound_hooks_add (const ApiFunction *function, uintptr_t definition, uintptr_t visit_blocks);

/* The hook that is bound to this definition of `name`; or `definition`, if there is none. */
uintptr_t bound_hooks_find (const char *name, uintptr_t definition);

size_t bound_hooks_count (void);

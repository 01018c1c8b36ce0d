/* Leads to the hooks those calls of an allocator that LD_PRELOAD alone does not.
 *
 * The library cannot export mallocx() or operator new: programs ask whether such functions exist, and would
 * then call one that has no allocator behind it. Nor does RTLD_DEEPBIND find what the library exports. So
 * the hooks' addresses are written into each allocator's own symbols, and into the words that the loader has
 * bound already. Every lookup then finds the allocator that it would have found, behind a hook. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Covers the allocators that are loaded by now. Call it once, when the real functions are known. */
void redirect_start (void);

/* Whether the code at `address` is that of an allocator other than the C library. */
bool redirect_is_allocator (uintptr_t address);

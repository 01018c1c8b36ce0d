/* Redirects to the hooks the allocator calls that LD_PRELOAD alone would miss.
 *
 * The library cannot export mallocx() or operator new: programs ask whether such functions exist, and would
 * then call one that has no allocator behind it. Nor does RTLD_DEEPBIND find what the library exports. So
 * the hooks' addresses are written into each allocator's own symbols, and into the words that the loader has
 * bound already. Every lookup then finds the allocator that it would have found, behind a hook. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Redirects the allocators that are already loaded. Call it once, after the real functions are found. */
void redirect_start (void);

/* Whether the code at `address` is that of an allocator other than the C library. */
bool redirect_is_allocator (uintptr_t address);

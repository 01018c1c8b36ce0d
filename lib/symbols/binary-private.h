/* What the rest of lib/symbols/ may know of a binary. Any thread may call these. */
#pragma once

#include "lib/symbols/binary-search.h"
#include "lib/symbols/jit-map.h"
#include "lib/symbols/kernel-symbols.h"

const BinarySearch *binary_get_search (const Binary *self);

/* Rises when a file of the binary is found late, or the kernel is identified. */
uint32_t binary_get_generation (Binary *self);

/* The root directory under which its file was found, or NULL for ours. It lives as long as the binary. */
const char *binary_get_root (Binary *self);

/* Gives a binary a file that was downloaded, of its build. */
void binary_adopt_file (Binary *self, const char *path);
void binary_adopt_debug_file (Binary *self, const char *path);

/* The path given to the above, or NULL. It lives as long as the binary. */
const char *binary_get_adopted_debug_file (Binary *self);

/* The symbols that were added, in order. False past the last. Their text lives as long as the binary. */
bool binary_get_added_symbol (Binary *self, size_t index, EventSymbol *symbol);

/* Brings the names of an anonymous binary up to date, and returns the generation of its map. */
uint32_t binary_read_jit_map (Binary *self);
JitMap *binary_get_jit_map (const Binary *self);

/* Where the kernel's names are to come from. Its text lives as long as the store. */
KernelSource binary_get_kernel_source (Binary *self);

/* Recently read pages of the binaries' code. The unwinder inspects the instructions at each new return
 * address, and each read of a file costs several system calls. Use a cache from one thread. */
#pragma once

#include "lib/symbols/binary.h"

typedef struct CodeCache CodeCache;

/* Free it with g_free(). It takes at most 1 MB. */
CodeCache *code_cache_new (void);

/* As binary_read(). `binary` must outlive the cache's use. */
size_t code_cache_read (CodeCache *self, Binary *binary, uint64_t offset, void *bytes, size_t size);

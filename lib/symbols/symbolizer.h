/* Names offsets in binaries. It parses each binary once, and may be slow the first time.
 * Use it from one thread at a time, and free it before the binaries' store. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/symbol.h"
#include "lib/util/progress.h"

typedef struct Symbolizer Symbolizer;

Symbolizer *symbolizer_new (void);
void symbolizer_free (Symbolizer *self);

/* Frees what was read for a binary, as it must before that is freed. Takes NULL. */
void symbolizer_forget (Symbolizer *self, Binary *binary);

/* The functions at `offset`, outermost first: more than one where code was inlined, none if nothing
 * is known. The caller has taken one off a return address. Valid until the next call. */
const Symbol *symbolizer_resolve (Symbolizer *self, Binary *binary, uint64_t offset, size_t *n_symbols);

/* Starts reading names that take long, such as the kernel's, beside other work. */
void symbolizer_expect (Symbolizer *self, Binary *binary);

/* Quick: it finds the files and parses no table. */
NameQuality symbolizer_get_quality (Symbolizer *self, Binary *binary);

/* As quick. Such a binary takes megabytes, however few names are asked of it. */
bool symbolizer_has_debug_file (Binary *binary);

/* Takes in what has become known about a binary since it was first used: symbols that were added,
 * lines appended to a JIT map, kernel modules and BPF programs. True if answers may have changed. */
bool symbolizer_refresh (Symbolizer *self, Binary *binary);

/* Asks the servers in DEBUGINFOD_URLS for what a binary lacks. True if its names got better. */
bool symbolizer_download (Symbolizer *self, Binary *binary, Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Symbolizer, symbolizer_free)

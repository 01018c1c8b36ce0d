/* Names kernel addresses from kallsyms text, and decides whose kallsyms that may be.
 * Use a KernelSymbols from one thread, except where a function says otherwise. */
#pragma once

#include "lib/symbols/binary-types.h"
#include "lib/symbols/symbol-table.h"

enum
{
  MAX_KERNEL_RANGES = 32,
};

/* The addresses of a few functions. A zeroed struct holds none. */
typedef struct
{
  uint64_t starts[MAX_KERNEL_RANGES];
  uint64_t ends[MAX_KERNEL_RANGES];
  uint32_t n_ranges;
} KernelRanges;

/* How a recorded kernel relates to the one that runs here. */
typedef enum
{
  KERNEL_OTHER,
  KERNEL_SAME_BUILD,
  KERNEL_THIS_MACHINE, /* the same build and host name, but perhaps another boot */
} KernelMatch;

typedef struct
{
  const char *path;      /* NULL if nothing may be used */
  KernelSymbols *shared; /* those of `path`, if engines use them too; else NULL */
  const char *anchor;    /* a symbol that was at `anchor_address` when recorded, or NULL */
  uint64_t anchor_address;
  bool is_borrowed; /* ours, for a file: the anchor has to show where the kernel was */
  bool has_modules; /* its modules and BPF programs can be those that were recorded */
  bool is_live;     /* they come and go */
} KernelSource;

KernelMatch kernel_identity_match (const KernelIdentity *identity);

/* `identity` may be NULL. The result points into it and into `search`. */
KernelSource
kernel_source_choose (const BinarySearch *search, const KernelIdentity *identity, KernelMatch match);

/* Reads the source, whose text outlives the result. For a shared source it gives a reference to that. */
KernelSymbols *kernel_symbols_new (const KernelSource *source);

/* Those of the kernel that runs here, to be shared. The kernel takes 50 ms or more to print them, so they are
 * read once, when first needed. */
KernelSymbols *kernel_symbols_new_running (void);

/* Drops a reference. */
void kernel_symbols_free (KernelSymbols *self);

/* NULL if there is none. Its `end` means nothing. Valid until the next call, and its text for good. */
const TableSymbol *kernel_symbols_lookup (KernelSymbols *self, uint64_t address);

/* False if the source was missing, or hid its addresses. */
bool kernel_symbols_has_names (const KernelSymbols *self);

/* Takes in new modules and BPF programs, if an address may have lain in one. True if there were any. */
bool kernel_symbols_refresh (KernelSymbols *self);

/* Any thread: the kernel's own functions whose names start with one of the NULL-terminated `prefixes`. That
 * includes the parts that a compiler splits off, such as NAME.cold. */
KernelRanges kernel_symbols_find_functions (KernelSymbols *self, const char *const *prefixes);
bool kernel_ranges_contain (const KernelRanges *self, uint64_t address);

/* Any thread: finds the first of `n_names` functions that the running kernel has, and reads no further than
 * it must. `*index` is `n_names` if it has none, and `*address` is 0 if the kernel hides it. */
bool kernel_symbols_seek (
    const char *const *names, size_t n_names, size_t *index, uint64_t *address, GError **error);

/* Symbolizes kernel addresses from kallsyms text, and chooses which kallsyms may be used. Use a KernelSymbols
 * from one thread, except where a function says otherwise. */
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
  KernelSymbols *shared; /* the symbols of `path`, if shared with engines; else NULL */
  const char *anchor;    /* a symbol that was at `anchor_address` when recorded, or NULL */
  uint64_t anchor_address;
  bool is_borrowed; /* our kallsyms for an imported recording: usable only if it has the anchor */
  bool has_modules; /* its module and BPF addresses may match the recording */
  bool is_live;     /* modules and BPF programs may still be loaded and unloaded */
} KernelSource;

KernelMatch kernel_identity_match (const KernelIdentity *identity);

/* `identity` may be NULL. The result points into it and into `search`. */
KernelSource
kernel_source_choose (const BinarySearch *search, const KernelIdentity *identity, KernelMatch match);

/* Reads the source, whose strings must outlive the result. Returns a new reference to `shared`, if set. */
KernelSymbols *kernel_symbols_new (const KernelSource *source);

/* The running kernel's symbols, for sharing. The kernel takes 50 ms or more to print them, so they are read
 * once, when first needed. */
KernelSymbols *kernel_symbols_new_running (void);

/* Drops a reference. */
void kernel_symbols_free (KernelSymbols *self);

/* NULL if not found. `end` is not set. The struct is valid until the next call, its strings as long as
 * `self`. */
const TableSymbol *kernel_symbols_lookup (KernelSymbols *self, uint64_t address);

/* False if the source was missing, or hid its addresses. */
bool kernel_symbols_has_names (const KernelSymbols *self);

/* Reads new modules and BPF programs, if an earlier lookup may have hit one. True if there were any. */
bool kernel_symbols_refresh (KernelSymbols *self);

/* Any thread: the kernel's own functions whose names start with one of the NULL-terminated `prefixes`. That
 * includes the parts that a compiler splits off, such as NAME.cold. */
KernelRanges kernel_symbols_find_functions (KernelSymbols *self, const char *const *prefixes);
bool kernel_ranges_contain (const KernelRanges *self, uint64_t address);

/* Any thread: finds the first of `names` that the running kernel has, and stops reading kallsyms as early as
 * it can. `*index` is `n_names` if there is none; `*address` is 0 if the kernel hides addresses. */
bool kernel_symbols_seek (
    const char *const *names, size_t n_names, size_t *index, uint64_t *address, GError **error);

/* Names kernel addresses from kallsyms text, and decides whose kallsyms that may be.
 * Use a KernelSymbols from one thread. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/kallsyms.h"

typedef struct KernelSymbols KernelSymbols;

/* How a recorded kernel relates to the one that runs here. */
typedef enum
{
  KERNEL_OTHER,
  KERNEL_SAME_BUILD,
  KERNEL_THIS_MACHINE, /* the same build and host name, but perhaps another boot */
} KernelMatch;

typedef struct
{
  const char *path;   /* NULL if nothing may be used */
  Kallsyms *shared;   /* the list in `path`, if engines use it too; else NULL */
  const char *anchor; /* a symbol that was at `anchor_address` when recorded, or NULL */
  uint64_t anchor_address;
  bool is_borrowed; /* ours, for a file: the anchor has to show where the kernel was */
  bool has_modules; /* its modules and BPF programs can be those that were recorded */
  bool is_live;     /* they come and go */
} KernelSource;

KernelMatch kernel_identity_match (const KernelIdentity *identity);

/* `identity` may be NULL. The result points into it and into `search`. */
KernelSource
kernel_source_choose (const BinarySearch *search, const KernelIdentity *identity, KernelMatch match);

/* Reads the source, whose text outlives the result. */
KernelSymbols *kernel_symbols_new (const KernelSource *source);
void kernel_symbols_free (KernelSymbols *self);

/* NULL if there is none. Its `end` means nothing. Valid until the next call, and its text for good. */
const TableSymbol *kernel_symbols_lookup (KernelSymbols *self, uint64_t address);

/* False if the source was missing, or hid its addresses. */
bool kernel_symbols_has_names (const KernelSymbols *self);

/* Takes in new modules and BPF programs, if an address may have lain in one. True if there were any. */
bool kernel_symbols_refresh (KernelSymbols *self);

/* The kernel's symbol list: /proc/kallsyms or a copy of it. The kernel takes 50 ms or more to print it, so
 * it is read once, by the first call that needs it, and never changes afterwards. Any thread may call these.
 */
#pragma once

#include "lib/symbols/symbol-table.h"
#include "lib/util/error.h"

#define KALLSYMS_PATH "/proc/kallsyms"

enum
{
  MAX_KERNEL_RANGES = 32,
};

typedef struct Kallsyms Kallsyms;

/* The addresses of a few functions. A zeroed struct holds none. */
typedef struct
{
  uint64_t starts[MAX_KERNEL_RANGES];
  uint64_t ends[MAX_KERNEL_RANGES];
  uint32_t n_ranges;
} KernelRanges;

/* What a list says besides the kernel's own functions. */
typedef struct
{
  GArray *loaded;          /* of TableSymbol: the functions of modules and BPF programs */
  char *module_list;       /* kallsyms_read_module_list() just before a live list was read; else NULL */
  uint64_t anchor_address; /* or 0 */
  bool has_functions;      /* false if the file is missing or hides its addresses */
} KallsymsContents;

/* `path` may be NULL for an empty list, and `anchor` is a symbol whose address is wanted, or NULL. Both
 * outlive the list. */
Kallsyms *kallsyms_new (const char *path, const char *anchor, bool is_live);

/* A list of only the modules and BPF programs in `path`. */
Kallsyms *kallsyms_new_for_modules (const char *path);
void kallsyms_free (Kallsyms *self);

const KallsymsContents *kallsyms_get_contents (Kallsyms *self);

/* Finds the kernel's own function at `address`, and sets the start and the name of `symbol`. `*hint` starts
 * as 0, and speeds up a search near the last one. */
bool kallsyms_lookup (Kallsyms *self, uint64_t address, guint *hint, TableSymbol *symbol);

/* The kernel's own functions whose names start with one of the NULL-terminated `prefixes`, which takes in the
 * parts that a compiler splits off, such as NAME.cold. */
KernelRanges kallsyms_find_functions (Kallsyms *self, const char *const *prefixes);
bool kernel_ranges_contain (const KernelRanges *self, uint64_t address);

/* Finds the first of `n_names` functions that the running kernel has, and reads no further than it must.
 * `*index` is `n_names` if it has none, and `*address` is 0 if the kernel hides it. */
bool
kallsyms_seek (const char *const *names, size_t n_names, size_t *index, uint64_t *address, GError **error);

/* The name and address of each module of the running kernel. The caller frees the text. */
char *kallsyms_read_module_list (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Kallsyms, kallsyms_free)

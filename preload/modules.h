/* The executables and libraries that this process has loaded. */
#pragma once

#include <link.h>

#include "preload/writer.h"

typedef struct
{
  uintptr_t start;
  uintptr_t size;
  uintptr_t bias;
  const char *name; /* the loader's own copy; "" for the program */
  const ElfW (Phdr) * headers;
  size_t n_headers;
  const uint8_t *eh_frame_hdr; /* or NULL */
  uint32_t told_to;            /* the writer that has told the recorder of it */
  uint32_t state;
} Module;

Module module_from_info (const struct dl_phdr_info *info);

static inline bool
module_contains (const Module *self, uintptr_t address)
{
  return address - self->start < self->size;
}

void modules_start (void);

/* NULL for code that the loader does not know, such as a JIT's. */
Module *modules_find (uintptr_t address);

/* Tells the recorder of the module at `address`, unless `writer` has done so. */
void modules_tell (uintptr_t address, uint32_t writer);

bool modules_is_loader (uintptr_t address);

/* The loader frees a module's name when it unloads it, whether for dlclose() or for the C library's own
 * ends, and before it can load another. This forgets the module whose name `block` is, if there is one,
 * and gives the addresses that it had. */
bool modules_forget (const void *block, uintptr_t *start, uintptr_t *size);

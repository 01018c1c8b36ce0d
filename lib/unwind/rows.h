/* An unwind table as flat rows, sorted by file offset. A row holds no pointer, so rows can be copied to the
 * kernel as they are. Use a table from one thread. */
#pragma once

#include "lib/symbols/elf-file.h"
#include "lib/unwind/processor.h"

/* Rows do not overlap. The table says nothing of the bytes between them. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t offset;
  uint32_t size;
  Rule rule;
} UnwindRow;

/* The caller sets all but `chunks`, and owns what they point to. */
typedef struct
{
  const Processor *processor;
  const ElfFile *file;
  Dwarf_CFI *cfi;     /* .eh_frame or .debug_frame; NULL if the binary lacks it */
  GPtrArray *frames;  /* receives the Dwarf_Frames that Rule.frame indexes; must free() them */
  GHashTable *chunks; /* sorted arrays of the rows that row_table_find() has needed */
} RowTable;

void row_table_clear (RowTable *self);

/* The UnwindRows for the offsets from `start` up to `end`; 0 and the file's size give the whole binary's.
 * The caller frees them. */
GArray *row_table_get_rows (const RowTable *self, uint64_t start, uint64_t end);

/* NULL if no row covers `offset`; else valid until the next call. Rows are computed on demand, so a huge
 * binary costs no more than a small one. */
const UnwindRow *row_table_find (RowTable *self, uint64_t offset);

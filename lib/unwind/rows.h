/* An unwind table as flat rows, sorted by file offset. A row holds no pointer, so rows can be copied to the
 * kernel as they are. Use a table from one thread. */
#pragma once

#include "lib/symbols/elf-file.h"
#include "lib/unwind/step.h"

/* Rows do not overlap. The table says nothing of the bytes between them. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t offset;
  uint32_t size;
  Rule rule;
} UnwindRow;

typedef struct RowTable RowTable;

/* `file` is that of `binary`, and `debug_file` is `file` or holds its debug information. Both must outlive
 * the table, but may be detached. A missing section gives a table with no rows. */
RowTable *row_table_new_for_eh_frame (const Processor *processor, const ElfFile *file, Binary *binary);
RowTable *
row_table_new_for_debug_frame (const Processor *processor, const ElfFile *file, ElfFile *debug_file);
void row_table_free (RowTable *self);

/* The UnwindRows for the offsets from `start` up to `end`; 0 and the file's size give the whole binary's.
 * RULE_DWARF and RULE_SIGNAL have only their type set. The caller frees the rows; the table keeps nothing. */
GArray *row_table_get_rows (const RowTable *self, uint64_t start, uint64_t end);

/* Decodes the row that covers `offset`; false if none does. `full` is valid while the table lives. */
bool row_table_find (RowTable *self, uint64_t offset, Rule *rule, FullRule *full);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (RowTable, row_table_free)

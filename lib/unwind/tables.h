/* Finds the unwind rule for an offset in one binary: from .eh_frame, else from .debug_frame, else from the
 * instructions. Results are cached. Use it from one thread. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/unwind/rows.h"

typedef struct UnwindTables UnwindTables;

/* A binary whose file is not found gives tables with no rule. `frames` is as in a RowTable. */
UnwindTables *unwind_tables_new (Binary *binary, GPtrArray *frames);
void unwind_tables_free (UnwindTables *self);

/* `offset` is a return address unless `is_exact`. */
Rule unwind_tables_find_rule (UnwindTables *self, uint64_t offset, bool is_exact);

/* As row_table_get_rows(), for .eh_frame. */
GArray *unwind_tables_get_rows (UnwindTables *self, uint64_t start, uint64_t end);

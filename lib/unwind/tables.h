/* Works out the rule for a place in one x86-64 binary: from .eh_frame, else from .debug_frame, else
 * from the code itself. It is slow, and keeps no answers. Use it from one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/symbols/binary.h"
#include "lib/unwind/rule.h"

typedef struct UnwindTables UnwindTables;

/* A binary whose file is not found gives tables with no rule. */
UnwindTables *unwind_tables_new (Binary *binary);
void unwind_tables_free (UnwindTables *self);

/* `offset` is a return address unless `is_exact`. For RULE_DWARF and RULE_SIGNAL it sets `row`, which
 * the caller frees with free() and does not use after the tables. */
Rule unwind_tables_find_rule (UnwindTables *self, uint64_t offset, bool is_exact, Dwarf_Frame **row);

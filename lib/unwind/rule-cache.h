/* Caches the unwind rule for each code address. A rule is computed once per offset in a binary, however many
 * processes map it. Use it from the thread that owns the processes. */
#pragma once

#include "lib/unwind/step.h"
#include "lib/unwind/tables.h"
#include "process.h"

typedef struct RuleCache RuleCache;

RuleCache *rule_cache_new (void);
void rule_cache_free (RuleCache *self);

/* `address` has UNWIND_EXACT unless it is a return address. `layout_id` is that of the process. */
Rule rule_cache_get (RuleCache *self, Process *process, uint64_t layout_id, uint64_t address);

/* `binary` is a BINARY_FILE. The cache owns the result. */
UnwindTables *rule_cache_get_tables (RuleCache *self, Binary *binary);

/* The details of a RULE_DWARF or RULE_SIGNAL. Valid until the next rule_cache_get(). */
const FullRule *rule_cache_get_full (const RuleCache *self, const Rule *rule);

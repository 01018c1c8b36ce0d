/* A pane's rows as text, for cells, tooltips and the clipboard. Any thread may call these, and the
 * caller frees every result. */
#pragma once

#include "lib/analysis/profile.h"

/* The function's module, "pid 12" for a process, or NULL. */
char *function_describe_origin (const Profile *profile, FunctionId function);

/* Pango markup with the whole name, where it is from, and its weights. */
char *row_describe (const Profile *profile, const FunctionCost *cost);

/* A table that row_table_add() adds lines to. */
GString *row_table_new (void);
void row_table_add (GString *table, const Profile *profile, const FunctionCost *cost, uint32_t depth);

/* The table of a branch and all under it. `path` is of FunctionId, from the tree's root to the branch.
 * It may take long. */
char *row_table_of_subtree (Profile *profile, const GArray *path);

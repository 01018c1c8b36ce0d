/* A pane's rows as text, for cells, tooltips and the clipboard. Any thread may call these, and the
 * caller frees every result. */
#pragma once

#include "lib/analysis/profile.h"

/* The function's module, "pid 12" for a process, or NULL. */
char *function_describe_origin (const Profile *profile, FunctionId function);

/* Tooltip markup with the function's full name, module, source file and weights. */
char *row_describe (const Profile *profile, const FunctionCost *cost);

/* A table that row_table_add() adds lines to. */
GString *row_table_new (void);
void row_table_add (GString *table, const Profile *profile, const FunctionCost *cost, uint32_t depth);

/* Formats a branch and all its descendants as a table. `path` holds the FunctionIds from the tree's root to
 * the branch. Can be slow. */
char *row_table_of_subtree (Profile *profile, const GArray *path);

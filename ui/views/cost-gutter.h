/* The columns beside a source file that give each line's self and total share. Main thread only. */
#pragma once

#include <gtksourceview/gtksource.h>

#include "lib/analysis/line-costs.h"

typedef struct CostGutter CostGutter;

/* The gutter is freed with the view. */
CostGutter *cost_gutter_add (GtkSourceView *view);

/* Both are borrowed until the next call; NULL for none. */
void cost_gutter_show (CostGutter *self, const Profile *profile, const LineCosts *costs);

/* For headings above the columns. */
int cost_gutter_get_column_width (const CostGutter *self);

/* NULL for a line with no weight. The caller frees it. */
char *cost_gutter_describe (const CostGutter *self, uint32_t line);

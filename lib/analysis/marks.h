/* The marks that a selection has, and the time that each stands for. Any thread may call these. */
#pragma once

#include "lib/analysis/selection.h"

/* The indices, as uint32_t, of those that touch the range and are of a selected pid and tid, in the order
 * of their starts. The caller frees the array. */
GArray *marks_list (const Recording *recording, const Selection *selection);

/* From the start of the recording. */
int64_t mark_get_offset_ns (const Recording *recording, const Mark *mark);

/* Sets the range to cover these marks, or clears it if there are none. An instant stands for the time up to
 * the next later mark of its group and thread, or else up to the end. */
void
marks_select (const Recording *recording, const uint32_t *indices, size_t n_indices, Selection *selection);

/* Whether the mark lies in the range, and begins or ends with it. */
bool mark_bounds_range (const Recording *recording, uint32_t index, const Selection *selection);

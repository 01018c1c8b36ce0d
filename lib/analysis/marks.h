/* Lists the selected marks, and converts marks to time ranges. Any thread may call these. */
#pragma once

#include "lib/analysis/selection.h"

/* The indices, as uint32_t, of the marks that touch the range and have a selected pid and tid, sorted by
 * start time. The caller frees the array. */
GArray *marks_list (const Recording *recording, const Selection *selection);

/* From the start of the recording. */
int64_t mark_get_offset_ns (const Recording *recording, const Mark *mark);

/* Sets the range to cover these marks, or clears it if there are none. A mark without duration extends to the
 * next mark of its group and thread, or else to the end of the recording. */
void
marks_select (const Recording *recording, const uint32_t *indices, size_t n_indices, Selection *selection);

/* Whether the mark lies in the range, and begins or ends with it. */
bool mark_bounds_range (const Recording *recording, uint32_t index, const Selection *selection);

/* Sorting and searching for long tables of addresses. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A stable radix sort of items that start with a uint64_t, by that number. It is several times as fast as
 * g_array_sort() on the hundreds of thousands of symbols in a large program. */
void sort_by_leading_u64 (GArray *array);

/* How many items of such a sorted array start with `key` or less. */
guint sorted_count_up_to (const GArray *array, uint64_t key);

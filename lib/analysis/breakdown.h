/* The selected samples, summed by the value of one field: who woke the waits, which errors the calls
 * had. Any thread may call it. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct
{
  char *value;   /* as field_print() formats it */
  uint64_t rank; /* sort key for a number; 0 for text */
  uint64_t count;
  uint64_t weight;
} BreakdownRow;

/* BreakdownRow, heaviest first, in an array that frees their text; empty if the kind lacks the field.
 * `*total` is the sum of their weights. */
GArray *breakdown_list (Recording *recording, const Selection *selection, const char *field, uint64_t *total);

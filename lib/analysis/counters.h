/* The values that each counter has in the selected time. Any thread may call it. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct
{
  const Counter *counter;
  GArray *values; /* of CounterValue, as they were recorded */
  double least;   /* `least` and `greatest` are meaningless if `values` is empty */
  double greatest;
} CounterSeries;

/* CounterSeries by CounterId, in an array that frees their values. The caller frees it. */
GArray *counters_list (const Recording *recording, const Selection *selection);

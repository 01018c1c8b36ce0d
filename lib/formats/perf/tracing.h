/* Reads the block of tracing data in which a perf.data file carries its tracepoints' formats. Any thread may
 * call it. */
#pragma once

#include "lib/util/cursor.h"

/* Adds each Tracepoint to `by_id`, which owns its values and has pointers to their ids for keys. The cursor
 * fails if the block is damaged. */
void perf_tracing_data_read (GHashTable *by_id, Cursor *bytes);

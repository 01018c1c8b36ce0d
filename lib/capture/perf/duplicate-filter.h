/* A thread that starts while we attach to its process may or may not have inherited our events, so it
 * gets its own as well. This drops the second copy of each record of such threads and their descendants.
 * It takes records in time order, from one thread. */
#pragma once

#include "lib/formats/perf/event-table.h"

typedef struct DuplicateFilter DuplicateFilter;

/* `tids` are the threads that started during the attach, as int. `events` outlives the filter. */
DuplicateFilter *duplicate_filter_new (const PerfEventTable *events, const GArray *tids);
void duplicate_filter_free (DuplicateFilter *self);

/* False for a duplicate. */
bool duplicate_filter_accept (DuplicateFilter *self, const PerfRecord *record);

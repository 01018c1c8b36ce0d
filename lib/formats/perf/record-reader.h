/* Reads the records of a perf.data file in either layout: decompresses them, handles perf's own record types,
 * and decodes the kernel's in time order. Use it from one thread. */
#pragma once

#include "lib/formats/perf/features.h"
#include "lib/os/input.h"

typedef struct PerfRecords PerfRecords;

PerfRecords *perf_records_new (EventSink sink, int byte_order);
void perf_records_free (PerfRecords *self);

/* For what the file layout keeps outside its records. */
PerfFeatures *perf_records_get_features (const PerfRecords *self);
bool perf_records_add_event (PerfRecords *self, Cursor attr, Cursor ids, GError **error);

/* Reads `size` bytes of records, or to the end of the input with UINT64_MAX, and all of `parts`, which are as
 * in ReadJob. Damage ends an input with a note. It fails only if a part cannot be read, or the file turns
 * out to describe no event, or too many. */
bool perf_records_read (PerfRecords *self, Input *input, uint64_t size, Input *const *parts, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfRecords, perf_records_free)

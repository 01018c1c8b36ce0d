/* Sorts perf records by timestamp. Records arrive as sorted runs, one CPU after another, so the queue merges
 * runs. Records with equal timestamps keep their order. Use it from one thread at a time. */
#pragma once

#include "lib/formats/perf/record.h"

typedef struct PerfQueue PerfQueue;

/* `record` is valid only during the call, which must not change the queue. */
typedef void (*PerfRecordFunc) (const PerfRecord *record, gpointer data);

PerfQueue *perf_queue_new (void);
void perf_queue_free (PerfQueue *self);

/* Copies the record. */
void perf_queue_push (PerfQueue *self, const PerfRecord *record, int64_t time_ns);

/* Moves all records out of `from` without copying them, and gives `from` spare chunks for reuse. */
void perf_queue_take (PerfQueue *self, PerfQueue *from);

/* Passes the earliest record to `func` and removes it. False if none is at or before `until_ns`. */
bool perf_queue_pop (PerfQueue *self, int64_t until_ns, PerfRecordFunc func, gpointer data);

/* The bytes allocated for queued records. Memory is released a chunk at a time. */
size_t perf_queue_get_size (const PerfQueue *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfQueue, perf_queue_free)

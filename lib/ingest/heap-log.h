/* Writes what heaps did into one recording: the kinds `alloc`, `alloc-calls`, `leak`, `peak`, `kmem` and
 * `kmem-leak`, and the track of their size. Use it from the thread that adds to the recording. */
#pragma once

#include "lib/ingest/heap-accounts.h"
#include "lib/model/recording.h"

typedef struct HeapLog HeapLog;

/* The recording outlives it. One with `has_segments` gets a note in place of leaks and peaks. */
HeapLog *heap_log_new (Recording *recording, bool has_segments);
void heap_log_free (HeapLog *self);

/* Adds one allocation as a sample of its own, and returns its row; ID_NONE if there are too many kinds. */
uint32_t heap_log_add (HeapLog *self, const Sample *sample, uint64_t address, bool is_kernel);

/* Says what time it is and how large all heaps are, before heap_log_sum() and heap_log_track(). False if
 * there are too many kinds. */
bool heap_log_advance (HeapLog *self, int64_t time_ns, uint64_t size);

/* Adds one allocation to its site's sample for the present slice of time, and returns that row. */
uint32_t heap_log_sum (HeapLog *self, Site *site, uint64_t size);

/* The size of all heaps now, and the highest since the last call. */
void heap_log_track (HeapLog *self, uint64_t size, uint64_t highest_size);

/* Ends the present slice. */
void heap_log_flush (HeapLog *self);

/* Adds the leaks and the peak of a heap that has ended. */
void heap_log_settle (HeapLog *self, const HeapAccounts *accounts, bool is_kernel);

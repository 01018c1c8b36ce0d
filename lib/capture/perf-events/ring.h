/* The ring into which the kernel writes one CPU's perf records. Use it from one thread at a time. */
#pragma once

#include "lib/formats/perf/queue.h"

typedef struct PerfRing PerfRing;

/* `size` is a power of two and at least a page. The events that write to the ring must have the clock of
 * `model`. NULL, with errno set, on failure. */
PerfRing *perf_ring_new (const struct perf_event_attr *model, int cpu, size_t size);

/* For benchmarks. Takes ownership of a mapping of a control page and `size` bytes, which the caller fills. */
PerfRing *perf_ring_new_for_mapping (void *memory, size_t size);
void perf_ring_free (PerfRing *self);

/* For PERF_EVENT_IOC_SET_OUTPUT. It becomes readable each time a quarter of the ring has filled. */
int perf_ring_get_fd (const PerfRing *self);
size_t perf_ring_get_size (const PerfRing *self);

/* Calls `func` for each record in the ring, and returns the space to the kernel. */
void perf_ring_read (PerfRing *self, PerfRecordFunc func, gpointer data);

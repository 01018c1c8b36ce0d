/* The tracepoint formats that a perf.data file carries. Use it from one thread. */
#pragma once

#include "lib/formats/perf/event-table.h"

typedef struct PerfTracepoints PerfTracepoints;

PerfTracepoints *perf_tracepoints_new (void);
void perf_tracepoints_free (PerfTracepoints *self);

/* Keeps the formats in a block of tracing data. The cursor fails if the block is damaged. */
void perf_tracepoints_read (PerfTracepoints *self, Cursor *bytes);

/* Gives a tracepoint's event its fields, and its name if it has none. */
void perf_tracepoints_describe (const PerfTracepoints *self, PerfEvent *event, const EventSink *sink);

/* Puts the lines of the sysprof tracer together into samples. The lines of different CPUs interleave,
 * so one sample is open for each. Use it from one thread. */
#pragma once

#include "lib/formats/ftrace/trace-line.h"

typedef struct RawAssembler RawAssembler;

/* `sink` outlives it. */
RawAssembler *raw_assembler_new (const EventSink *sink);
void raw_assembler_free (RawAssembler *self);

/* Takes lines of the type TRACE_LINE_SPECIAL. Returns how many are not the tracer's. */
size_t raw_assembler_add (RawAssembler *self, const TraceLine *lines, size_t n_lines);

/* Takes a TRACE_LINE_LOST. */
void raw_assembler_add_loss (RawAssembler *self, const TraceLine *line);

typedef struct
{
  int64_t last_time_ns; /* of the last sample, or TIME_UNKNOWN */
  uint64_t n_accounted; /* samples that were emitted, or reported as lost or incomplete */
} RawProgress;

RawProgress raw_assembler_get_progress (const RawAssembler *self);

/* Ends the trace. Counts the samples that are still open as incomplete, and returns their number. */
uint64_t raw_assembler_finish (RawAssembler *self);

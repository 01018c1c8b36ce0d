/* Turns the text of `trace_pipe` or `trace`, in either dialect, into events. Whatever it does not
 * understand is counted. Use it from one thread. */
#pragma once

#include "lib/formats/ftrace/raw-assembler.h"
#include "lib/formats/ftrace/stack-assembler.h"

typedef struct TraceParser TraceParser;

/* `sink` outlives it, and may be changed between calls. */
TraceParser *trace_parser_new (const EventSink *sink, const TraceOptions *options);
void trace_parser_free (TraceParser *self);

/* A LineFunc whose data is the parser. */
void trace_parser_add_line (const char *text, size_t length, gpointer data);

/* A fast path for text that begins at the start of a line. Parses the leading raw lines, perhaps not all, and
 * returns their size in bytes. */
size_t trace_parser_add_lines (TraceParser *self, const char *text, size_t size);

/* Call when the input so far ends with a complete record. Emits the pending sample and unparsed-line
 * count. */
void trace_parser_catch_up (TraceParser *self);

/* Ends the trace; a new one may follow. Returns the number of samples that are left incomplete. */
uint64_t trace_parser_finish (TraceParser *self);

/* The last timestamp and the sample count of the sysprof tracer. */
RawProgress trace_parser_get_raw_progress (const TraceParser *self);

/* Whether any line was an event or a part of a sample. */
bool trace_parser_has_records (const TraceParser *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TraceParser, trace_parser_free)

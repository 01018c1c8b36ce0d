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

/* A short cut for text that starts at the start of a line: adds as many whole lines as is quick, and returns
 * their size. */
size_t trace_parser_add_lines (TraceParser *self, const char *text, size_t size);

/* The lines so far end with a whole record: emits what was waiting to see that. */
void trace_parser_catch_up (TraceParser *self);

/* No more lines follow those so far, though a fresh trace may. Returns the number of samples that this
 * leaves incomplete. */
uint64_t trace_parser_finish (TraceParser *self);

/* How far the samples of the sysprof tracer have come. */
RawProgress trace_parser_get_raw_progress (const TraceParser *self);

/* Whether any line was an event or a part of a sample. */
bool trace_parser_has_records (const TraceParser *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TraceParser, trace_parser_free)

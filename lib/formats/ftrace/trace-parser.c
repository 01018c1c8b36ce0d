#include "lib/formats/ftrace/trace-parser.h"

enum
{
  LINES_AT_A_TIME = 64,
};

struct TraceParser
{
  const EventSink *sink;
  RawAssembler *raw;
  StackAssembler *stacks;
  bool has_raw_records;
  bool has_stack_records;
  bool noted_bare_time;
  int64_t time_offset_ns;
  uint64_t n_unparsed; /* lines that were not understood, and not yet reported as a loss */
};

TraceParser *
trace_parser_new (const EventSink *sink, const TraceOptions *options)
{
  TraceParser *self = g_new0 (TraceParser, 1);

  self->sink = sink;
  self->time_offset_ns = options->time_offset_ns;
  self->raw = raw_assembler_new (sink);
  self->stacks = stack_assembler_new (sink, options);
  return self;
}

void
trace_parser_free (TraceParser *self)
{
  if (self == NULL)
    return;
  raw_assembler_free (self->raw);
  stack_assembler_free (self->stacks);
  g_free (self);
}

static bool
add_record (TraceParser *self, const TraceLine *line)
{
  if (line->has_bare_time && !self->noted_bare_time)
    {
      event_emit_note (self->sink, "The trace's clock has no unit, so its counts are shown as nanoseconds.");
      self->noted_bare_time = true;
    }
  if (!stack_assembler_add_record (self->stacks, line))
    return false;
  self->has_stack_records = true;
  return true;
}

static bool
add_line (TraceParser *self, Span text)
{
  TraceLine line;

  switch (trace_line_parse (text, &line))
    {
    case TRACE_LINE_SPECIAL:
      self->has_raw_records = true;
      return raw_assembler_add (self->raw, &line, 1) == 0;
    case TRACE_LINE_RECORD:
      line.time_ns += self->time_offset_ns;
      return add_record (self, &line);
    case TRACE_LINE_FRAME:
      return stack_assembler_add_frame (self->stacks, &line);
    case TRACE_LINE_LOST:
      if (self->has_raw_records)
        raw_assembler_add_loss (self->raw, &line);
      else
        stack_assembler_add_loss (self->stacks, &line);
      return true;
    case TRACE_LINE_COMMENT:
      return true;
    case TRACE_LINE_UNKNOWN:
      break;
    }
  stack_assembler_add_junk (self->stacks);
  return false;
}

void
trace_parser_add_line (const char *text, size_t length, gpointer data)
{
  TraceParser *self = data;

  self->n_unparsed += !add_line (self, (Span){ text, text + length });
}

size_t
trace_parser_add_lines (TraceParser *self, const char *text, size_t size)
{
  Span rest = { text, text + size };
  TraceLine lines[LINES_AT_A_TIME];

  for (size_t n_lines; (n_lines = trace_lines_take_raw (&rest, lines, G_N_ELEMENTS (lines))) > 0;)
    {
      self->has_raw_records = true;
      self->n_unparsed += raw_assembler_add (self->raw, lines, n_lines);
    }
  return (size_t) (rest.at - text);
}

static void
emit_unparsed (TraceParser *self)
{
  if (self->n_unparsed > 0)
    event_emit_loss (self->sink, LOSS_UNPARSED, CPU_UNKNOWN, TIME_UNKNOWN, self->n_unparsed, 0);
  self->n_unparsed = 0;
}

void
trace_parser_catch_up (TraceParser *self)
{
  stack_assembler_end_record (self->stacks);
  emit_unparsed (self);
}

uint64_t
trace_parser_finish (TraceParser *self)
{
  emit_unparsed (self);
  return raw_assembler_finish (self->raw) + stack_assembler_finish (self->stacks);
}

RawProgress
trace_parser_get_raw_progress (const TraceParser *self)
{
  return raw_assembler_get_progress (self->raw);
}

bool
trace_parser_has_records (const TraceParser *self)
{
  return self->has_raw_records || self->has_stack_records;
}

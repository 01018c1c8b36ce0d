#include "lib/formats/ftrace/board-lines.h"

#include <math.h>

#include "lib/os/cpu-time.h"
#include "lib/os/maps.h"
#include "lib/symbols/kallsyms-line.h"
#include "lib/symbols/kernel-symbols.h"

/* Small enough that nothing computed from them overflows. */
#define MAX_UPTIME_S INT32_MAX
#define MAX_CPU_TIME_S 1e12

#define CPU_TIME_UNIT_S 0.01

typedef struct
{
  int64_t uptime_ns;
  double cpu_s;
} BoardClock;

struct BoardLines
{
  const EventSink *sink;
  const TraceParser *parser;
  GString *text; /* the buffer of copy_text() */
  char *hostname;
  bool is_this_machine;
  bool has_begun;
  bool has_ended;
  double rate_hz;
  BoardClock first_clock;
  BoardClock last_clock;
  bool has_clock;
  int64_t lead_ns; /* the trace's clock is at least this far ahead of the uptime; TIME_UNKNOWN at first */
};

BoardLines *
board_lines_new (const EventSink *sink, const TraceParser *parser)
{
  BoardLines *self = g_new0 (BoardLines, 1);

  self->sink = sink;
  self->parser = parser;
  self->text = g_string_new (NULL);
  self->lead_ns = TIME_UNKNOWN;
  return self;
}

void
board_lines_free (BoardLines *self)
{
  if (self == NULL)
    return;
  g_string_free (self->text, TRUE);
  g_free (self->hostname);
  g_free (self);
}

/* Valid until the next call. */
static char *
copy_text (BoardLines *self, Span text)
{
  return g_string_append_len (g_string_truncate (self->text, 0), text.at, (gssize) span_length (text))->str;
}

static bool
take_id (Span *line, int32_t *id)
{
  return span_take_id (line, id) && (span_take_blanks (line) || span_is_empty (*line));
}

static bool
read_header (BoardLines *self, Span line)
{
  if (!span_equals (line, "1"))
    event_emit_note (self->sink, "The stream is from a later stashprof-board, so some names may be missing.");
  event_emit_fact (self->sink, FACT_ENGINE, "sysprof");
  event_emit_fact (self->sink, FACT_TARGET, "whole system");
  event_emit_kind (self->sink, &kind_cpu);
  self->has_begun = true;
  self->has_ended = false;
  return true;
}

/* KEY VALUE; the host name comes before the kernel. */
static bool
read_fact (BoardLines *self, Span line)
{
  const Span word = span_take_word (&line);
  g_autofree char *key = g_strndup (word.at, span_length (word));
  const char *value = copy_text (self, span_trim (line));

  if (key == NULL || key[0] == '\0')
    return false;
  event_emit_fact (self->sink, key, "%s", value);
  if (g_str_equal (key, FACT_HOSTNAME) && self->hostname == NULL)
    self->hostname = g_strdup (value);
  else if (g_str_equal (key, FACT_RATE_HZ))
    self->rate_hz = MIN (g_ascii_strtoull (value, NULL, 10), MAX_RATE_HZ);
  else if (g_str_equal (key, FACT_KERNEL))
    self->is_this_machine = kernel_identity_match (&(KernelIdentity){ .hostname = self->hostname,
                                                                      .release = value }) != KERNEL_OTHER;
  return true;
}

/* A line of kallsyms */
static bool
read_symbol (BoardLines *self, Span line)
{
  Event event = event_init (EVENT_SYMBOL);
  KallsymsLine symbol;

  if (!kallsyms_line_parse (line.at, span_length (line), &symbol) || !symbol.is_code)
    return true;

  g_autofree char *module = g_strndup ((const char *) symbol.module.at, cursor_remaining (&symbol.module));
  const Span name = { (const char *) symbol.name.at, (const char *) symbol.name.end };

  event.symbol = (EventSymbol){ .scope = SYMBOL_IN_KERNEL,
                                .start = symbol.start,
                                .name = copy_text (self, name),
                                .module = module[0] != '\0' ? module : NULL };
  event_emit (self->sink, &event);
  return true;
}

/* PID COMMAND-LINE */
static bool
read_program (BoardLines *self, Span line)
{
  Event event = event_init (EVENT_EXEC);

  if (!take_id (&line, &event.pid))
    return false;
  event.tid = event.pid;
  event.task.command_line = !span_is_empty (line) ? copy_text (self, line) : NULL;
  event_emit (self->sink, &event);
  return true;
}

/* PID TID NAME */
static bool
read_thread (BoardLines *self, Span line)
{
  Event event = event_init (EVENT_RENAME);

  if (!take_id (&line, &event.pid) || !take_id (&line, &event.tid))
    return false;
  event.task.name = copy_text (self, line);
  event_emit (self->sink, &event);
  return true;
}

/* PID, then a line of its maps */
static bool
read_map (BoardLines *self, Span line)
{
  Event event = event_init (EVENT_MAP);

  if (!take_id (&line, &event.pid) ||
      !(maps_parse_line (copy_text (self, line), &event.map) & MAPS_EXECUTABLE))
    return false;
  event.map.is_foreign = !self->is_this_machine;
  event_emit (self->sink, &event);
  return true;
}

static bool
read_note (BoardLines *self, Span line)
{
  event_emit_note (self->sink, "%s", copy_text (self, line));
  return true;
}

/* The last sample precedes this clock line, which bounds the offset between the two clocks. */
static void
compare_clocks (BoardLines *self)
{
  const int64_t sample_ns = trace_parser_get_raw_progress (self->parser).last_time_ns;

  if (sample_ns >= 0 && sample_ns <= MAX_UPTIME_S * NS_PER_SECOND)
    self->lead_ns = MAX (self->lead_ns, sample_ns - self->last_clock.uptime_ns);
}

/* UPTIME CPU-TIME */
static bool
read_clock (BoardLines *self, Span line)
{
  char *middle;
  char *end;
  const double uptime_s = g_ascii_strtod (copy_text (self, line), &middle);
  const double cpu_s = g_ascii_strtod (middle, &end) * CPU_TIME_UNIT_S;

  if (end == middle || !(uptime_s >= 0 && uptime_s <= MAX_UPTIME_S && cpu_s >= 0 && cpu_s <= MAX_CPU_TIME_S))
    return false;
  self->last_clock = (BoardClock){ llround (uptime_s * NS_PER_SECOND), cpu_s };

  /* Skip the first clock line: it was made before the script began to forward samples, which may overtake
   * it. */
  if (self->has_clock)
    compare_clocks (self);
  else
    self->first_clock = self->last_clock;
  self->has_clock = true;
  return true;
}

static bool
read_end (BoardLines *self, G_GNUC_UNUSED Span line)
{
  self->has_ended = true;
  return true;
}

void
board_lines_add (BoardLines *self, Span line)
{
  static const struct
  {
    const char *word;
    bool (*read) (BoardLines *self, Span rest);
  } kinds[] = {
    { "symbol", read_symbol },          { "map", read_map },   { "thread", read_thread },
    { "program", read_program },        { "fact", read_fact }, { "end", read_end },
    { "stashprof-board", read_header }, { "note", read_note }, { "clock", read_clock },
  };
  const Span word = span_take_word (&line);

  for (size_t i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (span_equals (word, kinds[i].word) && !kinds[i].read (self, span_trim (line)))
      event_emit_loss (self->sink, LOSS_UNPARSED, CPU_UNKNOWN, TIME_UNKNOWN, 1, 0);
}

bool
board_lines_have_begun (const BoardLines *self)
{
  return self->has_begun;
}

/* Extends the recording to the whole time that the script ran, even if the board was idle. */
static void
cover_uptime (const BoardLines *self)
{
  /* Without samples, all that is known is that the trace clock was at least 0 at the start. */
  const int64_t lead_ns = MAX (self->lead_ns, -self->first_clock.uptime_ns);

  if (self->last_clock.uptime_ns > self->first_clock.uptime_ns)
    {
      event_emit_span (self->sink, self->first_clock.uptime_ns + lead_ns);
      event_emit_span (self->sink, self->last_clock.uptime_ns + lead_ns);
    }
}

/* Older kernels drop samples silently. Detect that by comparing with their CPU time. */
static void
report_silent_loss (const BoardLines *self)
{
  const double cpu_s = self->last_clock.cpu_s - self->first_clock.cpu_s;
  const double missing_s =
      cpu_s - (double) trace_parser_get_raw_progress (self->parser).n_accounted / self->rate_hz;

  if (cpu_time_is_missing (cpu_s * NS_PER_SECOND, missing_s * NS_PER_SECOND, NS_PER_SECOND / self->rate_hz))
    {
      const uint64_t n_missing = (uint64_t) llround (missing_s * self->rate_hz);

      event_emit_loss (self->sink, LOSS_UNACCOUNTED, CPU_UNKNOWN, TIME_UNKNOWN, n_missing, n_missing);
    }
}

void
board_lines_finish (const BoardLines *self)
{
  cover_uptime (self);
  if (self->has_ended && self->rate_hz > 0)
    report_silent_loss (self);
  if (self->has_begun && !self->has_ended)
    event_emit_note (self->sink, "The board's stream was cut off. What came before has been read.");
}

#include "sources/text/board-lines.h"

#include "proc/proc-dir.h"
#include "symbols/kallsyms-line.h"
#include "symbols/kernel-symbols.h"

struct BoardLines
{
  const EventSink *sink;
  GString *text; /* the line at hand */
  char *hostname;
  bool is_this_machine;
  bool has_begun;
  bool has_ended;
};

BoardLines *
board_lines_new (const EventSink *sink)
{
  BoardLines *self = g_new0 (BoardLines, 1);

  self->sink = sink;
  self->text = g_string_new (NULL);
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
  event.task.name = NULL;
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
  event.task.command_line = NULL;
  event_emit (self->sink, &event);
  return true;
}

/* PID, then a line of its maps */
static bool
read_map (BoardLines *self, Span line)
{
  Event event = event_init (EVENT_MAP);

  if (!take_id (&line, &event.pid) || !proc_parse_executable_map (copy_text (self, line), &event.map))
    return false;
  event.map.is_foreign = !self->is_this_machine;
  event_emit (self->sink, &event);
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
    { "stashprof-board", read_header },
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

void
board_lines_finish (const BoardLines *self)
{
  if (self->has_begun && !self->has_ended)
    event_emit_note (self->sink, "The board's stream was cut off. What came before has been read.");
}

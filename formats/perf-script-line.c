#include "formats/perf-script-line.h"

#include <string.h>

enum
{
  MAX_COMM_BYTES = 15,
  MAX_HEADER_WORDS = 24,
  PERIOD_COLUMNS = 10,
  MIN_ADDRESS_DIGITS = 4,
};

/* Takes the first word off trimmed text. */
static Span
take_word (Span *text)
{
  Span word = { text->at, text->at };

  while (word.end < text->end && !g_ascii_isspace (*word.end))
    word.end++;
  *text = span_trim ((Span){ word.end, text->end });
  return word;
}

static bool
take_suffix (Span *text, const char *suffix)
{
  const size_t length = strlen (suffix);

  if (span_length (*text) < length || memcmp (text->end - length, suffix, length) != 0)
    return false;
  text->end -= length;
  return true;
}

static bool
split_at_last (Span text, char separator, Span *before, Span *after)
{
  const char *at = memrchr (text.at, separator, span_length (text));

  if (at == NULL)
    return false;
  *before = (Span){ text.at, at };
  *after = (Span){ at + 1, text.end };
  return true;
}

static bool
parse_number (Span text, uint32_t base, uint64_t max, uint64_t *number)
{
  uint64_t value = 0;

  for (size_t i = 0; i < span_length (text); i++)
    {
      const uint32_t digit = (uint32_t) g_ascii_xdigit_value (text.at[i]);

      if (digit >= base || __builtin_mul_overflow (value, base, &value) ||
          __builtin_add_overflow (value, digit, &value))
        return false;
    }
  if (span_is_empty (text) || value > max)
    return false;
  *number = value;
  return true;
}

/* perf prints -1 for what it does not know. */
static bool
parse_id (Span text, int32_t *id)
{
  uint64_t number = 0;
  const bool is_unknown = span_equals (text, "-1") || span_equals (text, "-01");

  if (!is_unknown && !parse_number (text, 10, INT32_MAX, &number))
    return false;
  *id = is_unknown ? -1 : (int32_t) number;
  return true;
}

static bool
parse_ids (Span word, ScriptHeader *header)
{
  Span pid;
  Span tid;
  int32_t id;

  if (!split_at_last (word, '/', &pid, &tid))
    return parse_id (word, &header->tid);
  if (!parse_id (pid, &id) || !parse_id (tid, &header->tid))
    return false;
  header->pid = id;
  return true;
}

static bool
parse_cpu (Span word, int32_t *cpu)
{
  return span_starts_with (word, "[") && take_suffix (&word, "]") &&
         parse_id ((Span){ word.at + 1, word.end }, cpu);
}

static bool
parse_time (Span word, int64_t *time_ns)
{
  Span whole;
  Span fraction;
  uint64_t seconds;
  uint64_t nanoseconds;

  if (!take_suffix (&word, ":") || !split_at_last (word, '.', &whole, &fraction) ||
      span_length (fraction) > 9 || !parse_number (whole, 10, INT64_MAX / NS_PER_SECOND - 1, &seconds) ||
      !parse_number (fraction, 10, UINT64_MAX, &nanoseconds))
    return false;
  for (size_t i = span_length (fraction); i < 9; i++)
    nanoseconds *= 10;
  *time_ns = (int64_t) (seconds * NS_PER_SECOND + nanoseconds);
  return true;
}

static bool
is_event (Span word)
{
  return span_length (word) > 1 && word.end[-1] == ':';
}

/* The `misc` field. */
static bool
is_mode (Span word)
{
  for (size_t i = 0; i < span_length (word); i++)
    if (strchr ("KUHGgMESp", word.at[i]) == NULL)
      return false;
  return true;
}

static bool
is_id_or_cpu (Span word)
{
  ScriptHeader ignored;

  return parse_ids (word, &ignored) || parse_cpu (word, &ignored.cpu);
}

/* Reads "COMM PID/TID [CPU] MODE" from its end, since a thread's name may hold anything. */
static void
parse_thread (const Span *words, size_t n_words, ScriptHeader *header)
{
  if (n_words > 1 && is_mode (words[n_words - 1]) && is_id_or_cpu (words[n_words - 2]))
    n_words--;
  if (n_words > 0 && parse_cpu (words[n_words - 1], &header->cpu))
    n_words--;
  if (n_words > 0 && parse_ids (words[n_words - 1], header))
    n_words--;
  if (n_words > 0)
    header->comm = (Span){ words[0].at, words[n_words - 1].end };
}

/* Reads "PERIOD EVENT: REST", which follows the time. */
static void
parse_event (Span text, ScriptHeader *header)
{
  Span after = text;
  Span word = take_word (&after);
  Span next = after;

  /* An address may be all digits too, but a symbol follows it, not an event or another address. */
  if (parse_number (word, 10, UINT64_MAX, &header->period))
    {
      const Span second = take_word (&next);
      uint64_t address;

      header->has_period =
          span_is_empty (second) || is_event (second) || parse_number (second, 16, UINT64_MAX, &address);
      if (header->has_period)
        {
          text = after;
          word = second;
          after = next;
        }
    }
  if (is_event (word) && !span_starts_with (word, "PERF_RECORD_"))
    {
      header->event = (Span){ word.at, word.end - 1 };
      text = after;
    }
  header->rest = text;
}

/* With no time between them, only its wide column tells a period from a thread's number. */
static size_t
take_period (const Span *words, size_t n_words, ScriptHeader *header)
{
  if (n_words < 2)
    return n_words;

  const Span last = words[n_words - 1];
  const Span before = words[n_words - 2];
  const bool is_wide = last.end - before.end > PERIOD_COLUMNS;
  const bool follows_thread =
      memchr (before.at, '/', span_length (before)) != NULL || span_starts_with (before, "[");

  header->has_period = (is_wide || (follows_thread && is_id_or_cpu (before))) &&
                       parse_number (last, 10, UINT64_MAX, &header->period);
  return n_words - header->has_period;
}

static ScriptLineType
parse_header (Span text, ScriptHeader *header)
{
  Span words[MAX_HEADER_WORDS];
  Span left = text;
  size_t n_words = 0;

  *header =
      (ScriptHeader){ .pid = PID_UNKNOWN, .tid = PID_UNKNOWN, .cpu = CPU_UNKNOWN, .time_ns = TIME_UNKNOWN };
  while (!span_is_empty (left) && n_words < MAX_HEADER_WORDS)
    {
      words[n_words] = take_word (&left);
      if (parse_time (words[n_words], &header->time_ns))
        {
          parse_thread (words, n_words, header);
          parse_event (left, header);
          return span_starts_with (header->rest, "PERF_RECORD_") ? SCRIPT_RECORD : SCRIPT_HEADER;
        }
      n_words++;
    }

  for (size_t i = 0; i < n_words; i++)
    {
      const bool follows_number = i > 0 && is_id_or_cpu (words[i - 1]);

      if (is_event (words[i]) && (follows_number || i == n_words - 1))
        {
          parse_event ((Span){ words[i].at, text.end }, header);
          parse_thread (words, take_period (words, i, header), header);
          return follows_number && i > 1 ? SCRIPT_HEADER : SCRIPT_BARE_HEADER;
        }
    }
  if (!span_is_empty (left) || !is_id_or_cpu (words[n_words - 1]))
    return SCRIPT_OTHER;
  parse_thread (words, take_period (words, n_words, header), header);
  return SCRIPT_BARE_HEADER;
}

/* Takes " (MODULE)" off the end. Symbols and paths have parentheses of their own. */
static Span
take_module (Span *text)
{
  size_t depth = 0;

  if (!span_is_empty (*text) && text->end[-1] == ')')
    for (size_t i = span_length (*text); i-- > 0;)
      {
        depth += (text->at[i] == ')') - (size_t) (text->at[i] == '(');
        if (depth > 0)
          continue;
        if (i > 0 && !g_ascii_isspace (text->at[i - 1]))
          break;

        const Span module = (Span){ text->at + i + 1, text->end - 1 };

        *text = span_trim ((Span){ text->at, text->at + i });
        return module;
      }
  return (Span){ text->at, text->at };
}

static void
drop_offset (Span *text)
{
  Span name;
  Span offset;
  uint64_t number;

  if (split_at_last (*text, '+', &name, &offset) && span_starts_with (offset, "0x") &&
      parse_number ((Span){ offset.at + 2, offset.end }, 16, UINT64_MAX, &number))
    *text = name;
}

static bool
parse_frame (Span text, ScriptFrame *frame)
{
  if (!parse_number (take_word (&text), 16, UINT64_MAX, &frame->address))
    return false;
  frame->module = take_module (&text);
  frame->symbol = text;
  frame->is_inlined = span_equals (frame->module, "inlined");
  drop_offset (&frame->symbol);
  drop_offset (&frame->module);
  take_suffix (&frame->module, " (deleted)");
  if (frame->is_inlined || span_equals (frame->module, "[unknown]"))
    frame->module.end = frame->module.at;
  if (span_equals (frame->symbol, "[unknown]"))
    frame->symbol.end = frame->symbol.at;
  return true;
}

static bool
is_address (Span word)
{
  uint64_t address;

  return span_length (word) >= MIN_ADDRESS_DIGITS && parse_number (word, 16, UINT64_MAX, &address);
}

/* For text that may be anything: "a" and "bad" are numbers too. */
static bool
parse_convincing_frame (Span text, ScriptFrame *frame)
{
  return parse_frame (text, frame) && (text.end[-1] == ')' || is_address (take_word (&text)));
}

/* "FILE:LINE", or "MODULE[ADDRESS]" where there are no lines. */
static bool
parse_source (Span text, ScriptLine *line)
{
  Span number;
  uint64_t value;

  line->frame.is_inlined = take_suffix (&text, " (inlined)");
  line->line = 0;
  if (split_at_last (text, ':', &line->file, &number) && parse_number (number, 10, UINT32_MAX, &value))
    line->line = (uint32_t) value;
  else if (!take_suffix (&text, "]") || !split_at_last (text, '[', &line->file, &number) ||
           !parse_number (number, 16, UINT64_MAX, &value))
    return false;
  if (line->line == 0)
    line->file.end = line->file.at;
  return true;
}

ScriptLineType
script_line_parse (const char *text, size_t length, ScriptLine *line)
{
  const Span whole = span_trim ((Span){ text, text + length });

  if (span_is_empty (whole))
    return SCRIPT_BLANK;
  if (text[0] == '#')
    return SCRIPT_COMMENT;

  /* perf starts each frame with a tab. Where that is lost, headers go first: "dd" is a number too. */
  if (text[0] == '\t' && parse_frame (whole, &line->frame))
    return SCRIPT_FRAME;

  const ScriptLineType type = parse_header (whole, &line->header);
  const bool has_thread =
      type == SCRIPT_BARE_HEADER && line->header.tid != PID_UNKNOWN && !span_is_empty (line->header.comm);

  if (type == SCRIPT_HEADER || type == SCRIPT_RECORD || has_thread)
    return type;
  if (type == SCRIPT_BARE_HEADER && (!span_is_empty (line->header.event) || whole.at == text))
    return type;
  if (parse_convincing_frame (whole, &line->frame))
    return SCRIPT_FRAME;
  if (span_starts_with (whole, "PERF_RECORD_"))
    {
      line->header.rest = whole;
      return SCRIPT_RECORD;
    }

  /* With no other field, a header is the thread's name and a space. */
  if (whole.at == text && span_length (whole) <= MAX_COMM_BYTES && text[length - 1] == ' ')
    {
      line->header.comm = whole;
      return SCRIPT_BARE_HEADER;
    }
  return whole.at != text && parse_source (whole, line) ? SCRIPT_SOURCE : type;
}

bool
script_header_get_frame (const ScriptHeader *self, ScriptFrame *frame)
{
  Span after = self->rest;

  if (span_is_empty (after) || !parse_convincing_frame (after, frame))
    return false;

  /* The `addr` field comes before the frame's own address, which is padded. */
  const Span first = take_word (&after);
  Span left = after;

  if (is_address (take_word (&left)) && g_ascii_isspace (first.end[1]))
    return parse_frame (after, frame);
  return true;
}

uint64_t
script_header_get_n_lost (const ScriptHeader *self)
{
  Span text = self->rest;
  uint64_t count;

  if (span_equals (take_word (&text), "PERF_RECORD_LOST") && span_equals (take_word (&text), "lost") &&
      parse_number (take_word (&text), 10, UINT64_MAX, &count))
    return count;
  return 0;
}

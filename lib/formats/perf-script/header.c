#include "lib/formats/perf-script/header.h"

#include "lib/formats/perf-script/words.h"

enum
{
  MAX_COMM_WORDS = 24, /* other tools write longer names than the kernel has */
  ID_COLUMNS = 5,
  CPU_COLUMNS = 5,
  MODE_COLUMNS = 6,
  PERIOD_COLUMNS = 10,
  MIN_TIME_DECIMALS = 6,
};

/* perf prints -1 for what it does not know. */
static bool
parse_id (Span text, int32_t *id)
{
  uint64_t number = 0;
  const bool is_unknown = span_equals (text, "-1") || span_equals (text, "-01");

  if (!is_unknown && !parse_decimal (text, INT32_MAX, &number))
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
      span_length (fraction) > 9 || !parse_decimal (whole, INT64_MAX / NS_PER_SECOND - 1, &seconds) ||
      !parse_decimal (fraction, UINT64_MAX, &nanoseconds))
    return false;
  for (size_t i = span_length (fraction); i < 9; i++)
    nanoseconds *= 10;
  *time_ns = (int64_t) (seconds * NS_PER_SECOND + nanoseconds);
  return true;
}

static bool
is_event (Span word)
{
  int64_t time_ns;

  return span_length (word) > 1 && word.end[-1] == ':' && !is_record (word) && !parse_time (word, &time_ns);
}

/* How well a word fits a field. */
typedef enum
{
  FIT_NONE,
  FIT_LOOSE, /* it could as well be the end of a thread's name */
  FIT_EXACT,
} Fit;

/* Parses one header field and advances `at` past it, unless the result is FIT_NONE. */
typedef Fit (*TakeFunc) (Columns *at, ScriptHeader *header);

static Fit
take_ids (Columns *at, ScriptHeader *header)
{
  const Columns ids = *at;
  const char *slash = memchr (ids.word.at, '/', span_length (ids.word));
  ScriptHeader ignored;

  if (ids.word.at[0] != '-' && !g_ascii_isdigit (ids.word.at[0]))
    return FIT_NONE;
  /* A number this wide is a period or an address, unless a CPU or timestamp follows: then the padding came
   * from a thread name that ends in spaces. */
  if (slash == NULL && columns_get_width (ids) >= PERIOD_COLUMNS &&
      !parse_cpu (columns_next (ids).word, &ignored.cpu) &&
      !parse_time (columns_next (ids).word, &ignored.time_ns))
    return FIT_NONE;
  if (!parse_ids (ids.word, header))
    return FIT_NONE;
  *at = slash != NULL ? columns_next_after (ids, slash + MIN (1 + ID_COLUMNS + 1, ids.end - slash))
                      : columns_next (ids);
  return columns_get_width (ids) >= ID_COLUMNS ? FIT_EXACT : FIT_LOOSE;
}

static Fit
take_cpu (Columns *at, ScriptHeader *header)
{
  const Span word = at->word;

  if (!parse_cpu (word, &header->cpu))
    return FIT_NONE;
  *at = columns_next (*at);
  return span_length (word) >= CPU_COLUMNS ? FIT_EXACT : FIT_LOOSE;
}

/* The `misc` field. */
static Fit
take_mode (Columns *at, ScriptHeader *header)
{
  const Span word = at->word;

  if (!consists_of (word, "KUHGgMESp"))
    return FIT_NONE;

  const Columns next = columns_next_after (*at, word.at + MIN (MODE_COLUMNS, at->end - word.at));

  if (header->fields == 0 && next.column - word.at != MODE_COLUMNS)
    return FIT_NONE;
  *at = next;
  return FIT_LOOSE;
}

/* "2026-01-31 23:59:59.123456" */
static Fit
take_time_of_day (Columns *at, G_GNUC_UNUSED ScriptHeader *header)
{
  if (span_length (at->word) != strlen ("2026-01-31") || at->word.at[4] != '-' ||
      !consists_of (at->word, "0123456789-"))
    return FIT_NONE;

  const Columns clock = columns_next (*at);

  if (span_length (clock.word) < strlen ("23:59:59.123456") || !consists_of (clock.word, "0123456789:."))
    return FIT_NONE;
  *at = columns_next (clock);
  return FIT_EXACT;
}

static Fit
take_time (Columns *at, ScriptHeader *header)
{
  const Span word = at->word;

  if (!parse_time (word, &header->time_ns))
    return FIT_NONE;
  *at = columns_next (*at);
  return word.end - (const char *) memchr (word.at, '.', span_length (word)) > MIN_TIME_DECIMALS + 1
             ? FIT_EXACT
             : FIT_LOOSE;
}

static Fit
take_period (Columns *at, ScriptHeader *header)
{
  const size_t width = columns_get_width (*at);
  uint64_t period;

  if (!parse_decimal (at->word, UINT64_MAX, &period))
    return FIT_NONE;

  const Columns next = columns_next (*at);
  const bool is_exact = width >= PERIOD_COLUMNS && width < ADDRESS_COLUMNS - 1;
  const bool may_follow =
      header->fields & SCRIPT_TIME || (header->fields & SCRIPT_IDS && header->fields & SCRIPT_CPU);

  /* An address may be all digits too, but a symbol follows it, not an event or another address. */
  const bool is_no_address = width < ADDRESS_COLUMNS && header->fields & SCRIPT_TIME &&
                             (span_is_empty (next.word) || consists_of (next.word, "0123456789abcdef"));

  if (!is_exact && !is_no_address && !(is_event (next.word) && (may_follow || width >= PERIOD_COLUMNS)))
    return FIT_NONE;
  header->period = period;
  *at = next;
  return is_exact ? FIT_EXACT : FIT_LOOSE;
}

static Fit
take_event (Columns *at, ScriptHeader *header)
{
  const Span word = at->word;

  if (!is_event (word))
    return FIT_NONE;
  header->event = (Span){ word.at, word.end - 1 };
  *at = columns_next (*at);
  return memchr (word.at, ':', span_length (header->event)) != NULL ? FIT_EXACT : FIT_LOOSE;
}

/* In the order in which perf prints them. */
static const struct
{
  ScriptFields field;
  TakeFunc take;
} header_fields[] = {
  { SCRIPT_IDS, take_ids },     { SCRIPT_CPU, take_cpu },
  { SCRIPT_MODE, take_mode },   { SCRIPT_TIME_OF_DAY, take_time_of_day },
  { SCRIPT_TIME, take_time },   { SCRIPT_PERIOD, take_period },
  { SCRIPT_EVENT, take_event },
};

static bool
has_fields (const ScriptHeader *header, ScriptFields fields)
{
  return (header->fields & fields) == fields;
}

bool
script_header_is_distinct (const ScriptHeader *header)
{
  return header->fields & SCRIPT_TIME || has_fields (header, SCRIPT_IDS | SCRIPT_EVENT);
}

/* Whether the fields make a header together with the text before and after them. */
static bool
is_plausible (const ScriptHeader *header, ScriptFields exact, Columns rest)
{
  const bool has_comm = !span_is_empty (header->comm);

  if (script_header_is_distinct (header))
    return true;
  if (span_length (header->comm) > MAX_COMM_BYTES ||
      (header->fields & ~exact & SCRIPT_IDS && header->pid == PID_UNKNOWN && !(header->fields & SCRIPT_CPU)))
    return false;
  if (span_is_empty (rest.word))
    return rest.end[-1] == ' ' || (header->fields != 0 && (has_comm || header->fields != SCRIPT_IDS));
  if (!has_comm && header->fields == 0)
    return false;
  return is_at_address (rest) || is_record (rest.word) || (exact & ~SCRIPT_PERIOD && has_comm) ||
         exact & ~(SCRIPT_IDS | SCRIPT_PERIOD);
}

/* Reads a header on the assumption that the thread's name is `comm` and that the fields start `at`. */
static bool
parse_fields (Span comm, Columns at, ScriptFields usual, ScriptHeader *header)
{
  const bool may_be_name = at.word.end - comm.at <= MAX_COMM_BYTES;
  ScriptFields exact = 0;

  *header = (ScriptHeader){
    .comm = comm, .pid = PID_UNKNOWN, .tid = PID_UNKNOWN, .cpu = CPU_UNKNOWN, .time_ns = TIME_UNKNOWN
  };
  for (size_t i = 0; i < G_N_ELEMENTS (header_fields) && !span_is_empty (at.word); i++)
    {
      const ScriptFields field = header_fields[i].field;
      const Fit fit = header_fields[i].take (&at, header);

      /* A field that the other headers lack is more likely the end of the thread's name. */
      if (fit != FIT_NONE && header->fields == 0 && !(usual & field) && may_be_name &&
          (fit == FIT_LOOSE || field == SCRIPT_CPU || (field == SCRIPT_IDS && header->pid == PID_UNKNOWN)))
        return false;
      header->fields |= fit != FIT_NONE ? field : 0;
      exact |= fit == FIT_EXACT ? field : 0;
    }
  header->rest = (Span){ at.column, at.end };
  return is_plausible (header, exact, at);
}

/* Whether no thread name from `start` through `end`, or longer, can give a better parse than `header`. */
static bool
is_settled (const ScriptHeader *header, const char *start, const char *end)
{
  if (has_fields (header, SCRIPT_IDS | SCRIPT_TIME) && header->rest.at - start > MAX_COMM_BYTES + 1)
    return true;
  return script_header_is_distinct (header) && end - start > MAX_COMM_BYTES;
}

/* Thread names may contain spaces, so try each word as the first field. The parse whose fields reach furthest
 * wins; on a tie, the one with the most fields. */
bool
script_header_parse (Span text, ScriptFields usual, ScriptHeader *header)
{
  Columns at = columns_at (text.at, text.end);
  Span comm = { at.word.at, at.word.at };
  const char *reach = NULL;

  for (size_t i = 0; i < MAX_COMM_WORDS; i++, comm.end = at.word.end, at = columns_next (at))
    {
      ScriptHeader reading;

      if (parse_fields (comm, at, usual, &reading) && (reach == NULL || span_trim (reading.rest).at > reach))
        {
          *header = reading;
          reach = span_trim (reading.rest).at;
        }
      if (span_is_empty (at.word) || span_equals (at.word, "ilen:") ||
          (columns_get_width (at) > ADDRESS_COLUMNS && is_at_address (at)) ||
          (reach != NULL && is_settled (header, comm.at, at.word.end)))
        break;
    }
  return reach != NULL;
}

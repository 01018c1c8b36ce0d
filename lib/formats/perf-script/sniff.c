#include "lib/formats/perf-script/sniff.h"

#include "lib/formats/format.h"

enum
{
  LINES_TO_SNIFF = 2000, /* besides comments */
};

typedef struct
{
  const char *start;
  uint64_t n_lines;
  ScriptFields fields;
  uint64_t n_headers;    /* that count for `fields` */
  uint64_t n_convincing; /* samples */
  uint64_t n_understood; /* these two from the first convincing sample on */
  uint64_t n_other;
  uint64_t n_padded; /* lines with perf's column padding, which is weak evidence */
  uint64_t n_unpadded;
  bool follows_header;
  bool is_first_line; /* the last header was the text's first line */
  ScriptFields last_fields;
} Survey;

static bool
names_a_file (Span module)
{
  return span_starts_with (module, "/") || (span_starts_with (module, "[") && module.end[-1] == ']');
}

/* Many texts have a line that parses as a header, so require all main fields, or a frame. */
static bool
is_convincing_header (const ScriptHeader *header)
{
  const ScriptFields whole = SCRIPT_IDS | SCRIPT_TIME | SCRIPT_EVENT;
  ScriptFrame frame;

  if ((header->fields & whole) == whole)
    return true;
  return script_header_get_frame (header, &frame) &&
         (names_a_file (frame.module) || (header->fields & SCRIPT_TIME && !span_is_empty (frame.symbol) &&
                                          header->fields & (SCRIPT_IDS | SCRIPT_EVENT)));
}

/* Must reject a Makefile, where "target:" is followed by a tab and "cc", which is valid hex. */
static bool
is_convincing_frame (const Survey *self, const ScriptLine *line, bool has_tab)
{
  const ScriptFields thread_and_event = SCRIPT_IDS | SCRIPT_EVENT;

  if (names_a_file (line->frame.module) || (has_tab && line->is_padded))
    return true;
  if (self->last_fields & SCRIPT_TIME)
    return has_tab || !span_is_empty (line->frame.module);
  return has_tab && (self->last_fields & thread_and_event) == thread_and_event;
}

/* perf ends each field with a space, and pads the address of a frame. A column of numbers is not enough. */
static bool
is_padded_header (const ScriptHeader *header, ScriptLineType type, const char *text)
{
  const bool is_just_number =
      span_is_empty (header->comm) && (header->fields == SCRIPT_IDS || header->fields == SCRIPT_PERIOD);
  ScriptFrame frame;

  if (!span_is_empty (span_trim (header->rest)))
    return type == SCRIPT_HEADER && script_header_get_frame (header, &frame) &&
           (span_starts_with (header->rest, "  ") || span_starts_with (header->rest, " ffff"));
  return header->rest.end[-1] == ' ' && !is_just_number && (text[0] == ' ' || header->fields & SCRIPT_TIME);
}

/* The first line of a text may have lost its start, so it counts only if no other header does. */
static void
count_header (Survey *self, ScriptFields fields)
{
  if (self->is_first_line)
    self->fields = fields;
  else
    self->fields = self->n_headers++ == 0 ? fields : self->fields & fields;
}

static void
survey_line (const char *text, size_t length, gpointer data)
{
  Survey *self = data;
  ScriptLine line;

  if (self->n_lines >= LINES_TO_SNIFF)
    return;

  const ScriptLineType type = script_line_parse (text, length, SCRIPT_ALL_FIELDS, &line);
  const bool is_header = type == SCRIPT_HEADER || type == SCRIPT_BARE_HEADER;
  const bool is_padded =
      is_header ? is_padded_header (&line.header, type, text) : type == SCRIPT_FRAME && line.is_padded;

  if (type == SCRIPT_BLANK || type == SCRIPT_COMMENT || type == SCRIPT_EXTRA)
    return;
  self->n_lines++;
  if (is_header)
    {
      self->last_fields = line.header.fields;
      self->is_first_line = text == self->start;
    }
  if ((type == SCRIPT_HEADER && is_convincing_header (&line.header)) ||
      (type == SCRIPT_FRAME && self->follows_header && is_convincing_frame (self, &line, text[0] == '\t')))
    {
      self->n_convincing++;
      count_header (self, self->last_fields);
    }
  else if (is_header && is_padded)
    count_header (self, self->last_fields);
  self->n_padded += is_padded;
  self->n_unpadded += !is_padded && type != SCRIPT_SOURCE && type != SCRIPT_RECORD;
  self->n_understood += self->n_convincing > 0 && type != SCRIPT_OTHER;
  self->n_other += self->n_convincing > 0 && type == SCRIPT_OTHER;
  self->follows_header = is_header;
}

/* Only the whole lines before a NUL count. */
ScriptSniff
script_sniff (const uint8_t *bytes, size_t size)
{
  const size_t text_size = strnlen ((const char *) bytes, size);
  Survey survey = { .start = (const char *) bytes };
  g_autoptr (LineSplitter) splitter = line_splitter_new (survey_line, &survey);

  line_splitter_feed (splitter, (const char *) bytes, text_size);
  if (survey.n_convincing == 0 && text_size == size && size < FORMAT_SNIFF_BYTES)
    line_splitter_finish (splitter);
  return (ScriptSniff){
    .is_script = survey.n_convincing > 0 ? survey.n_other <= survey.n_understood
                                         : survey.n_padded > 4 * survey.n_unpadded,
    .fields = survey.fields,
    .lacks_headers = survey.n_headers == 0 && survey.n_convincing == 0 && survey.fields == 0,
  };
}

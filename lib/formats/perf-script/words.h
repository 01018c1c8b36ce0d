/* Splits a line of `perf script` into words and columns. Any thread may call these.
 *
 * perf pads most fields to a fixed width, which distinguishes them from each other and from the thread's
 * name, which may hold anything. Other tools that write this text do not pad, so widths are used only to
 * resolve ambiguity. */
#pragma once

#include "lib/util/span.h"

enum
{
  MAX_COMM_BYTES = 15,
  ADDRESS_COLUMNS = 16,
};

static inline bool
take_suffix (Span *text, const char *suffix)
{
  const size_t length = strlen (suffix);

  if (span_length (*text) < length || memcmp (text->end - length, suffix, length) != 0)
    return false;
  text->end -= length;
  return true;
}

static inline bool
split_at_last (Span text, char separator, Span *before, Span *after)
{
  const char *at = memrchr (text.at, separator, span_length (text));

  if (at == NULL)
    return false;
  *before = (Span){ text.at, at };
  *after = (Span){ at + 1, text.end };
  return true;
}

static inline bool
parse_decimal (Span text, uint64_t max, uint64_t *number)
{
  return span_take_more_digits (&text, text.at, 0, max, number) && span_is_empty (text);
}

static inline bool
parse_hex (Span text, uint64_t *number)
{
  return span_take_hex (&text, number) && span_is_empty (text);
}

static inline bool
consists_of (Span word, const char *characters)
{
  for (size_t i = 0; i < span_length (word); i++)
    if (strchr (characters, word.at[i]) == NULL)
      return false;
  return !span_is_empty (word);
}

/* A walk along the words of a line. */
typedef struct
{
  const char *column; /* where the field of `word` starts, with its padding */
  Span word;          /* empty at the end */
  const char *end;
} Columns;

static inline Columns
columns_at (const char *column, const char *end)
{
  Span word = { column, end };

  while (word.at < end && g_ascii_isspace (*word.at))
    word.at++;
  for (word.end = word.at; word.end < end && (*word.end > ' ' || !g_ascii_isspace (*word.end));)
    word.end++;
  return (Columns){ column, word, end };
}

/* One space ends a field. */
static inline Columns
columns_next (Columns self)
{
  return columns_at (self.word.end + (self.word.end < self.end), self.end);
}

/* The same for a field that is padded on its right up to `padded_end`. */
static inline Columns
columns_next_after (Columns self, const char *padded_end)
{
  Columns next = columns_next (self);

  next.column = CLAMP (padded_end, next.column, next.word.at);
  return next;
}

static inline size_t
columns_get_width (Columns self)
{
  return (size_t) (self.word.end - self.column);
}

/* Whether the word is a padded address, or another number as wide, such as `weight`. */
static inline bool
is_at_address (Columns at)
{
  uint64_t address;

  return columns_get_width (at) >= ADDRESS_COLUMNS && parse_hex (at.word, &address);
}

static inline bool
is_record (Span text)
{
  return span_starts_with (text, "PERF_RECORD_");
}

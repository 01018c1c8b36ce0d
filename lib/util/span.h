/* A string slice that is not NUL-terminated, and parsers that consume it from the front. A parser that fails
 * leaves the span unchanged. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct
{
  const char *at;
  const char *end;
} Span;

static inline size_t
span_length (Span self)
{
  return (size_t) (self.end - self.at);
}

static inline bool
span_is_empty (Span self)
{
  return self.at == self.end;
}

static inline bool
span_starts_with (Span self, const char *text)
{
  return span_length (self) >= strlen (text) && memcmp (self.at, text, strlen (text)) == 0;
}

static inline bool
span_equals (Span self, const char *text)
{
  return span_length (self) == strlen (text) && span_starts_with (self, text);
}

/* Where `text` first occurs, or NULL. */
static inline const char *
span_find (Span self, const char *text)
{
  return memmem (self.at, span_length (self), text, strlen (text));
}

/* Truncates to fit, and NUL-terminates the copy. */
static inline void
span_copy (Span self, char *buffer, size_t size)
{
  size_t length = MIN (span_length (self), size - 1);

  if (length > 0)
    memcpy (buffer, self.at, length);
  buffer[length] = '\0';
}

static inline bool
span_take (Span *self, const char *text)
{
  if (!span_starts_with (*self, text))
    return false;
  self->at += strlen (text);
  return true;
}

/* Skips spaces and tabs. False if there are none. */
static inline bool
span_take_blanks (Span *self)
{
  const char *start = self->at;

  while (self->at < self->end && (*self->at == ' ' || *self->at == '\t'))
    self->at++;
  return self->at > start;
}

static inline Span
span_trim (Span self)
{
  while (self.at < self.end && g_ascii_isspace (*self.at))
    self.at++;
  while (self.end > self.at && g_ascii_isspace (self.end[-1]))
    self.end--;
  return self;
}

/* Takes everything before the next space. */
static inline Span
span_take_word (Span *self)
{
  const char *space = span_find (*self, " ");
  Span word = { self->at, space != NULL ? space : self->end };

  self->at = word.end;
  return word;
}

/* Skips past the first occurrence of `text`. */
static inline bool
span_take_through (Span *self, const char *text)
{
  const char *found = span_find (*self, text);

  if (found != NULL)
    self->at = found + strlen (text);
  return found != NULL;
}

/* Parses up to eight leading digits at once, since traces are mostly long numbers. Eight bytes must be
 * readable at `text`. Returns the number of digits. */
static inline unsigned int
read_digits (const char *text, uint64_t *value)
{
  const uint64_t each_byte = 0x0101010101010101U;
  unsigned int n_digits = 8;
  uint64_t word;
  uint64_t others;

  memcpy (&word, text, sizeof word);
  word = GUINT64_FROM_LE (word) ^ '0' * each_byte;
  others = ((word + 0x76 * each_byte) | word) & 0x80 * each_byte;
  if (others != 0)
    {
      n_digits = (unsigned int) __builtin_ctzll (others) / 8;
      word = word << (63 - 8 * n_digits) << 1;
    }
  word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ffU;
  word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffffU;
  *value = (word * (UINT64_C (10000) << 32 | 1)) >> 32;
  return n_digits;
}

/* Finishes a number whose digits before `at` gave `sum`. Allows 19 digits, which cannot overflow. */
static inline bool
span_take_more_digits (Span *self, const char *at, uint64_t sum, uint64_t limit, uint64_t *value)
{
  for (; at < self->end && (unsigned char) (*at - '0') < 10; at++)
    sum = sum * 10 + (uint64_t) (*at - '0');
  if (at == self->at || at - self->at > 19 || sum > limit)
    return false;
  self->at = at;
  *value = sum;
  return true;
}

static inline bool
span_take_decimal (Span *self, uint64_t limit, uint64_t *value)
{
  static const uint32_t powers[] = { 1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000 };
  uint64_t high = 0;
  uint64_t low = 0;
  unsigned int n_high = 0;
  unsigned int n_low = 0;

  if (span_length (*self) >= 8)
    n_high = read_digits (self->at, &high);
  if (n_high == 8 && span_length (*self) >= 16)
    n_low = read_digits (self->at + 8, &low);
  return span_take_more_digits (self, self->at + n_high + n_low, high * powers[n_low] + low, limit, value);
}

/* A pid or the number of a CPU. */
static inline bool
span_take_id (Span *self, int32_t *id)
{
  uint64_t value;

  if (!span_take_more_digits (self, self->at, 0, INT32_MAX, &value))
    return false;
  *id = (int32_t) value;
  return true;
}

static inline bool
span_take_hex (Span *self, uint64_t *value)
{
  const char *at = self->at;
  uint64_t sum = 0;

  for (; at < self->end && g_ascii_isxdigit (*at); at++)
    sum = sum << 4 | (uint64_t) ((*at & 0xf) + (*at > '9' ? 9 : 0));
  if (at == self->at || at - self->at > 16)
    return false;
  self->at = at;
  *value = sum;
  return true;
}

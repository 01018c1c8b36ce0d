/* Decoding varints one by one is slow, since each position depends on the previous load. This first finds the
 * ends of all the numbers in a 64-byte window. */
#include "lib/util/varints.h"

enum
{
  WORD = sizeof (uint64_t),
  WINDOW_BYTES = 64,
};

static inline uint64_t
load_word (const uint8_t *bytes)
{
  uint64_t word;

  memcpy (&word, bytes, sizeof word);
  return GUINT64_FROM_LE (word);
}

/* A bit for each byte that ends a number. */
static inline uint64_t
find_ends (const uint8_t *window)
{
  uint64_t ends = 0;

  for (size_t at = 0; at < WINDOW_BYTES; at += WORD)
    ends |= (~load_word (window + at) & VARINT_HIGH_BITS) * 0x0002040810204081U >> 56 << at;
  return ends;
}

/* Stops before a number that is longer than a word. Returns how many it has read. */
static inline size_t
read_window (Cursor *self, uint64_t *restrict values)
{
  const uint8_t *window = self->at;
  uint64_t ends = find_ends (window);
  size_t n_read = 0;
  uint32_t start = 0;

  if (ends == UINT64_MAX)
    {
      for (size_t i = 0; i < WINDOW_BYTES; i++)
        values[i] = window[i];
      self->at += WINDOW_BYTES;
      return WINDOW_BYTES;
    }
  for (; ends != 0; ends &= ends - 1)
    {
      const uint32_t end = (uint32_t) __builtin_ctzll (ends) + 1;

      if (G_UNLIKELY (end - start > WORD))
        break;
      values[n_read++] =
          varint_from_word (load_word (window + start) & UINT64_MAX >> 8 * (WORD - (end - start)));
      start = end;
    }
  self->at += start;
  return n_read;
}

void
cursor_varints (Cursor *self, uint64_t *values, size_t n_values)
{
  Cursor cursor = *self;

  for (size_t n_read = 0; n_read < n_values;)
    {
      const bool has_window =
          n_values - n_read >= WINDOW_BYTES && cursor_remaining (&cursor) >= WINDOW_BYTES + WORD;
      const size_t n_more = has_window ? read_window (&cursor, values + n_read) : 0;

      if (n_more == 0)
        values[n_read++] = cursor_varint (&cursor);
      n_read += n_more;
    }
  *self = cursor;
}

/* Takes apart a line of a symbol list, whose fields are set off by blanks. */
#pragma once

#include "lib/util/cursor.h"

static inline bool
field_is_blank (uint8_t byte)
{
  return byte <= ' ' && (byte == ' ' || byte == '\t');
}

static inline void
field_skip_blanks (Cursor *line)
{
  while (line->at < line->end && field_is_blank (*line->at))
    line->at++;
}

/* The next field; an empty one at the end of the line. */
static inline Cursor
field_next (Cursor *line)
{
  size_t length = 0;

  field_skip_blanks (line);
  while (length < cursor_remaining (line) && !field_is_blank (line->at[length]))
    length++;
  return cursor_slice (line, length);
}

/* The next field as a hexadecimal number, with or without "0x". Fails `line` if it is none. */
static inline uint64_t
field_next_hex (Cursor *line)
{
  uint64_t value = 0;
  size_t length = 0;

  field_skip_blanks (line);
  if (cursor_remaining (line) > 2 && line->at[0] == '0' && line->at[1] == 'x')
    line->at += 2;

  const uint8_t *digits = line->at;
  const size_t n_left = cursor_remaining (line);

  for (; length < n_left && g_ascii_isxdigit (digits[length]); length++)
    value = value << 4 | ((digits[length] & 0xf) + 9 * (digits[length] >> 6));
  line->at += length;
  if (length == 0 || length > 16 || (length < n_left && !field_is_blank (digits[length])))
    cursor_fail (line);
  return value;
}

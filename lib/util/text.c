#include "lib/util/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static bool
is_plain_ascii (const char *text)
{
  while (*text >= ' ' && *text <= '~')
    text++;
  return *text == '\0';
}

static void
append_escape (GString *text, guchar byte)
{
  static const char digits[] = "0123456789abcdef";
  const char escape[] = { '\\', 'x', digits[byte >> 4], digits[byte & 15] };

  g_string_append_len (text, escape, sizeof escape);
}

char *
text_clean (const char *text)
{
  g_autoptr (GString) clean = NULL;

  if (is_plain_ascii (text))
    return NULL;

  clean = g_string_new (NULL);
  for (const char *at = text; *at != '\0';)
    {
      const gunichar character = g_utf8_get_char_validated (at, -1);
      /* XML forbids U+FFFE and U+FFFF, even as character references. */
      const bool is_printable = g_unichar_validate (character) && !g_unichar_iscntrl (character) &&
                                character != 0xfffe && character != 0xffff;

      if (is_printable)
        g_string_append_unichar (clean, character);
      else if (character == '\t' || character == '\n' || character == '\r')
        g_string_append_c (clean, ' ');
      else
        append_escape (clean, (guchar) *at);
      at = is_printable ? g_utf8_next_char (at) : at + 1;
    }
  return g_str_equal (clean->str, text) ? NULL : g_strdup (clean->str);
}

size_t
text_measure_bom (const void *bytes, size_t size)
{
  return size >= 3 && memcmp (bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static size_t
width_at (const char *at)
{
  const gunichar character = (guchar) *at < 0x80 ? (guchar) *at : g_utf8_get_char (at);

  return character < 0x80                    ? 1
         : g_unichar_iszerowidth (character) ? 0
                                             : 1 + (size_t) g_unichar_iswide (character);
}

size_t
text_get_width (const char *text)
{
  size_t width = 0;

  while (text[width] != '\0' && (guchar) text[width] < 0x80)
    width++;
  for (text += width; *text != '\0'; text = g_utf8_next_char (text))
    width += width_at (text);
  return width;
}

char *
text_shorten (const char *text, size_t max_width)
{
  size_t room = MAX (max_width, 1) - 1;
  const size_t tail_room = room / 2;
  const char *head_end = text;
  const char *tail = text + strlen (text);

  if (strlen (text) <= max_width || text_get_width (text) <= max_width)
    return g_strdup (text);
  for (; room >= tail_room + width_at (head_end); head_end = g_utf8_next_char (head_end))
    room -= width_at (head_end);
  for (; room >= width_at (g_utf8_prev_char (tail)); tail = g_utf8_prev_char (tail))
    room -= width_at (g_utf8_prev_char (tail));
  return g_strdup_printf ("%.*s…%s", (int) (head_end - text), text, tail);
}

char *
text_count (uint64_t count)
{
  GString *text = g_string_new (NULL);

  g_string_printf (text, "%" PRIu64, count);
  for (gssize at = (gssize) text->len - 3; at > 0; at -= 3)
    g_string_insert_c (text, at, ',');
  return g_string_free (text, FALSE);
}

char *
text_count_of (uint64_t count, const char *one, const char *many)
{
  g_autofree char *number = text_count (count);

  return g_strconcat (number, " ", count == 1 ? one : many, NULL);
}

char *
text_json (const char *text)
{
  g_autofree char *valid = NULL;
  GString *json;

  if (text == NULL)
    return g_strdup ("null");

  valid = g_utf8_make_valid (text, -1);
  json = g_string_new ("\"");
  for (const char *at = valid; *at != '\0'; at++)
    {
      if (*at == '"' || *at == '\\')
        g_string_append_printf (json, "\\%c", *at);
      else if (g_ascii_iscntrl (*at) || strchr ("<>&", *at) != NULL)
        g_string_append_printf (json, "\\u%04x", (unsigned int) *at);
      else
        g_string_append_c (json, *at);
    }
  return g_string_free (g_string_append_c (json, '"'), FALSE);
}

#include "lib/formats/perf/tracepoint-format.h"

/* A field's type, name, array bounds, offset, size and sign. libtraceevent would parse these too, but it
 * leaks memory on a damaged format, and a perf.data file may hold any text. */
#define FIELD_PATTERN                                                                                        \
  "^field:(.{1,200}[ *])(\\w{1,200})(\\[.{0,200}\\])?;"                                                      \
  "\\s*offset:(\\d{1,5});\\s*size:(\\d{1,5});(?:\\s*signed:(\\d);)?"

enum
{
  MAX_FIELD_TEXT_BYTES = 4096,
};

static ExtraType
get_extra_type (PerfFieldType type)
{
  if (type == PERF_FIELD_UNSIGNED || type == PERF_FIELD_SIGNED)
    return EXTRA_NUMBER;
  return type == PERF_FIELD_ADDRESS ? EXTRA_ADDRESS : EXTRA_TEXT;
}

/* Takes ownership of `name`. The caller checks that n_fields < LIMIT_EXTRAS. */
static void
add_field (Tracepoint *self, char *name, PerfField field)
{
  self->fields[self->n_fields] = field;
  self->extras[self->n_fields++] = (ExtraInfo){ name, get_extra_type (field.type) };
}

/* `field` spans all the numbers. `bounds` is "[N]" for an array, and empty for a single number.
 * An array is added only if it leaves room for the `n_later` fields that follow it. */
static void
add_numbers (Tracepoint *self, const char *name, const char *bounds, PerfField field, uint32_t n_later)
{
  const bool is_array = bounds[0] != '\0';
  char *end = NULL;
  const uint64_t n_items = is_array ? g_ascii_strtoull (bounds + 1, &end, 10) : 1;

  if (n_items == 0 || (is_array && !g_str_equal (end, "]")))
    return;
  field.size = (uint32_t) (field.size / n_items);
  if (field.size != 1 && field.size != 2 && field.size != 4 && field.size != 8)
    return;
  if (n_items > 1 && self->n_fields + n_items + n_later > LIMIT_EXTRAS)
    return;
  for (uint32_t i = 0; i < n_items; i++, field.offset += field.size)
    add_field (self, is_array ? g_strdup_printf ("%s[%u]", name, i) : g_strdup (name), field);
}

static uint32_t
fetch_number (const GMatchInfo *match, int group)
{
  g_autofree char *digits = g_match_info_fetch (match, group);

  return digits != NULL ? (uint32_t) g_ascii_strtoull (digits, NULL, 10) : 0;
}

static void
parse_field (Tracepoint *self, const GMatchInfo *match, uint32_t n_later)
{
  g_autofree char *type = g_match_info_fetch (match, 1);
  g_autofree char *name = g_match_info_fetch (match, 2);
  g_autofree char *bounds = g_match_info_fetch (match, 3);
  const bool is_pointer = strchr (type, '*') != NULL;
  const bool is_char = strstr (type, "char") != NULL && strstr (type, "unsigned") == NULL && !is_pointer;
  PerfField field = { .offset = fetch_number (match, 4), .size = fetch_number (match, 5) };

  if (g_str_has_prefix (type, "__data_loc"))
    field.type = PERF_FIELD_LOCATED_TEXT;
  else if (g_str_has_prefix (type, "__rel_loc"))
    field.type = PERF_FIELD_RELATIVE_TEXT;
  else if (is_char && bounds[0] != '\0')
    field.type = PERF_FIELD_TEXT;
  else if (is_pointer)
    field.type = PERF_FIELD_ADDRESS;
  else
    field.type = fetch_number (match, 6) != 0 ? PERF_FIELD_SIGNED : PERF_FIELD_UNSIGNED;

  if (g_str_equal (name, "common_type"))
    self->type = field;
  else if (g_str_equal (name, "common_flags"))
    self->flags = field;
  else if (g_str_has_prefix (name, "common_"))
    return;
  else if (get_extra_type (field.type) != EXTRA_TEXT)
    add_numbers (self, name, bounds, field, n_later);
  else if (is_char)
    add_field (self, g_steal_pointer (&name), field);
}

/* Compiled once, since a file may hold very many formats. */
static const GRegex *
get_field_pattern (void)
{
  static GRegex *pattern;

  if (g_once_init_enter (&pattern))
    g_once_init_leave (&pattern, g_regex_new (FIELD_PATTERN, G_REGEX_RAW, 0, NULL));
  return pattern;
}

Tracepoint *
tracepoint_parse (const char *system, const char *text)
{
  const char *id = strstr (text, "\nID: ");

  if (!g_str_has_prefix (text, "name: ") || id == NULL)
    return NULL;

  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  Tracepoint *self = g_rc_box_new0 (Tracepoint);
  uint32_t n_later = 0;

  self->name = g_strdup_printf ("%.256s:%s", system, lines[0] + strlen ("name: "));
  self->id = g_ascii_strtoull (id + strlen ("\nID: "), NULL, 10);
  for (char **line = lines; *line != NULL; line++)
    n_later += g_str_has_prefix (g_strchug (*line), "field:");
  for (char **line = lines; *line != NULL && self->n_fields < LIMIT_EXTRAS; line++)
    {
      g_autoptr (GMatchInfo) match = NULL;

      if (!g_str_has_prefix (*line, "field:"))
        continue;
      n_later--;
      if (g_regex_match (get_field_pattern (), *line, 0, &match))
        parse_field (self, match, n_later);
      else
        self->has_damaged_field = true;
    }
  return self;
}

Tracepoint *
tracepoint_ref (Tracepoint *self)
{
  return g_rc_box_acquire (self);
}

static void
tracepoint_clear (gpointer data)
{
  Tracepoint *self = data;

  g_free (self->name);
  for (uint32_t i = 0; i < self->n_fields; i++)
    g_free ((char *) self->extras[i].name);
}

void
tracepoint_unref (Tracepoint *self)
{
  if (self != NULL)
    g_rc_box_release_full (self, tracepoint_clear);
}

static int64_t
read_number (Cursor bytes, bool is_signed)
{
  switch (cursor_remaining (&bytes))
    {
    case 1:
      return is_signed ? (int64_t) (int8_t) cursor_u8 (&bytes) : (int64_t) cursor_u8 (&bytes);
    case 2:
      return is_signed ? (int64_t) (int16_t) cursor_u16 (&bytes) : (int64_t) cursor_u16 (&bytes);
    case 4:
      return is_signed ? (int64_t) (int32_t) cursor_u32 (&bytes) : (int64_t) cursor_u32 (&bytes);
    default:
      return (int64_t) cursor_u64 (&bytes);
    }
}

static Cursor
slice_at (Cursor whole, uint64_t offset, uint64_t size)
{
  cursor_bytes (&whole, offset);
  return cursor_slice (&whole, size);
}

ExtraValue
perf_field_read (const PerfField *field, Cursor raw, GStringChunk *texts)
{
  Cursor bytes = slice_at (raw, field->offset, field->size);

  if (field->type == PERF_FIELD_LOCATED_TEXT || field->type == PERF_FIELD_RELATIVE_TEXT)
    {
      const uint32_t location = cursor_u32 (&bytes);
      const uint64_t base =
          field->type == PERF_FIELD_RELATIVE_TEXT ? (uint64_t) field->offset + field->size : 0;

      bytes = slice_at (raw, base + (location & 0xffff), location >> 16);
    }
  else if (field->type != PERF_FIELD_TEXT)
    return (ExtraValue){ .number = read_number (bytes, field->type == PERF_FIELD_SIGNED) };

  if (bytes.failed)
    return (ExtraValue){ .text = NULL };
  return (ExtraValue){ .text = g_string_chunk_insert_len (
                           texts, (const char *) bytes.at,
                           MIN (cursor_remaining (&bytes), MAX_FIELD_TEXT_BYTES)) };
}

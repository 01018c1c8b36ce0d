#include "lib/formats/perf/tracing.h"

#include "lib/formats/perf/perf-data.h"
#include "lib/util/input-limits.h"

#define TRACING_MAGIC "\027\010Dtracing"

/* A field's type, name, array bounds, offset, size and sign. libtraceevent would parse these too, but it
 * leaks memory on a damaged format. */
#define FIELD_PATTERN                                                                                        \
  "^field:(.{1,200}[ "                                                                                       \
  "*])(\\w{1,200})(\\[.{0,200}\\])?;\\s*offset:(\\d{1,5});\\s*size:(\\d{1,5});(?:\\s*signed:(\\d);)?"

typedef struct
{
  uint64_t id;
  char *name; /* "system:event" */
  char *text;
} Tracepoint;

struct PerfTracepoints
{
  GHashTable *by_id;
};

static void
tracepoint_free (gpointer data)
{
  Tracepoint *tracepoint = data;

  g_free (tracepoint->name);
  g_free (tracepoint->text);
  g_free (tracepoint);
}

PerfTracepoints *
perf_tracepoints_new (void)
{
  PerfTracepoints *self = g_new (PerfTracepoints, 1);

  self->by_id = g_hash_table_new_full (g_int64_hash, g_int64_equal, NULL, tracepoint_free);
  return self;
}

void
perf_tracepoints_free (PerfTracepoints *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->by_id);
  g_free (self);
}

static void
read_formats (PerfTracepoints *self, Cursor *bytes, const char *system)
{
  for (uint32_t n_left = cursor_u32 (bytes); n_left > 0 && !bytes->failed; n_left--)
    {
      g_autofree char *text = perf_read_text (bytes, cursor_u64 (bytes));
      const char *id = strstr (text, "\nID: ");

      if (!g_str_has_prefix (text, "name: ") || id == NULL || g_hash_table_size (self->by_id) >= LIMIT_KINDS)
        continue;

      const char *name = text + strlen ("name: ");
      Tracepoint *tracepoint = g_new (Tracepoint, 1);

      *tracepoint = (Tracepoint){
        .id = g_ascii_strtoull (id + strlen ("\nID: "), NULL, 10),
        .name = g_strdup_printf ("%.256s:%.*s", system, (int) strcspn (name, "\n"), name),
        .text = g_strdup (text),
      };
      g_hash_table_replace (self->by_id, &tracepoint->id, tracepoint);
    }
}

void
perf_tracepoints_read (PerfTracepoints *self, Cursor *bytes)
{
  const uint8_t *magic = cursor_bytes (bytes, strlen (TRACING_MAGIC));

  if (magic == NULL || memcmp (magic, TRACING_MAGIC, strlen (TRACING_MAGIC)) != 0)
    {
      cursor_fail (bytes);
      return;
    }
  cursor_string (bytes); /* the version */
  bytes->swapped = (cursor_u8 (bytes) != 0 ? G_BIG_ENDIAN : G_LITTLE_ENDIAN) != G_BYTE_ORDER;
  cursor_u8 (bytes);  /* the size of a long */
  cursor_u32 (bytes); /* the size of a page */
  for (int i = 0; i < 2; i++)
    {
      cursor_string (bytes); /* "header_page", then "header_event" */
      cursor_bytes (bytes, cursor_u64 (bytes));
    }
  read_formats (self, bytes, "ftrace");
  for (uint32_t n_left = cursor_u32 (bytes); n_left > 0 && !bytes->failed; n_left--)
    {
      const char *system = cursor_string (bytes);

      read_formats (self, bytes, system);
    }
}

static uint32_t
fetch_number (const GMatchInfo *match, int group)
{
  g_autofree char *digits = g_match_info_fetch (match, group);

  return digits != NULL ? (uint32_t) g_ascii_strtoull (digits, NULL, 10) : 0;
}

/* False for arrays of numbers and the like, which a sample cannot hold. */
static bool
find_field_type (const GMatchInfo *match, PerfField *field)
{
  g_autofree char *type = g_match_info_fetch (match, 1);
  g_autofree char *bounds = g_match_info_fetch (match, 3);
  const bool is_relative = g_str_has_prefix (type, "__rel_loc");
  const bool is_pointer = strchr (type, '*') != NULL;
  const bool is_text = strstr (type, "char") != NULL && strstr (type, "unsigned") == NULL && !is_pointer;

  if (is_relative || g_str_has_prefix (type, "__data_loc"))
    {
      field->type = is_relative ? PERF_FIELD_RELATIVE_TEXT : PERF_FIELD_LOCATED_TEXT;
      return is_text;
    }
  if (bounds[0] != '\0')
    {
      field->type = PERF_FIELD_TEXT;
      return is_text;
    }
  if (is_pointer)
    field->type = PERF_FIELD_ADDRESS;
  else
    field->type = fetch_number (match, 6) != 0 ? PERF_FIELD_SIGNED : PERF_FIELD_UNSIGNED;
  return field->size == 1 || field->size == 2 || field->size == 4 || field->size == 8;
}

static void
add_fields (const Tracepoint *tracepoint, PerfEvent *event, const EventSink *sink)
{
  g_autoptr (GRegex) pattern = g_regex_new (FIELD_PATTERN, G_REGEX_RAW, 0, NULL);
  g_auto (GStrv) lines = g_strsplit (tracepoint->text, "\n", -1);

  for (char **line = lines; *line != NULL && event->fields->len < LIMIT_EXTRAS; line++)
    {
      g_autoptr (GMatchInfo) match = NULL;

      if (!g_str_has_prefix (g_strchug (*line), "field:"))
        continue;
      if (!g_regex_match (pattern, *line, 0, &match))
        {
          event_emit_note (sink, "A field of %s has a damaged format, and is not read.", tracepoint->name);
          continue;
        }

      g_autofree char *name = g_match_info_fetch (match, 2);
      PerfField field = { .offset = fetch_number (match, 4), .size = fetch_number (match, 5) };

      if (!g_str_has_prefix (name, "common_") && find_field_type (match, &field))
        {
          field.name = g_steal_pointer (&name);
          g_array_append_val (event->fields, field);
        }
    }
}

void
perf_tracepoints_describe (const PerfTracepoints *self, PerfEvent *event, const EventSink *sink)
{
  const Tracepoint *tracepoint = g_hash_table_lookup (self->by_id, &event->attr.config);

  if (tracepoint == NULL)
    return;
  if (event->name == NULL)
    event->name = g_strdup (tracepoint->name);
  if (event->attr.sample_type & PERF_SAMPLE_RAW)
    add_fields (tracepoint, event, sink);
}

#include "lib/formats/perf/tracing.h"

#include "lib/formats/perf/perf-data.h"
#include "lib/formats/perf/tracepoint-format.h"

#define TRACING_MAGIC "\027\010Dtracing"

static void
read_formats (GHashTable *by_id, Cursor *bytes, const char *system)
{
  for (uint32_t n_left = cursor_u32 (bytes); n_left > 0 && !bytes->failed; n_left--)
    {
      g_autofree char *text = perf_read_text (bytes, cursor_u64 (bytes));
      Tracepoint *tracepoint =
          g_hash_table_size (by_id) < LIMIT_KINDS ? tracepoint_parse (system, text) : NULL;

      if (tracepoint != NULL)
        g_hash_table_replace (by_id, &tracepoint->id, tracepoint);
    }
}

void
perf_tracing_data_read (GHashTable *by_id, Cursor *bytes)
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
  read_formats (by_id, bytes, "ftrace");
  for (uint32_t n_left = cursor_u32 (bytes); n_left > 0 && !bytes->failed; n_left--)
    {
      const char *system = cursor_string (bytes);

      read_formats (by_id, bytes, system);
    }
}

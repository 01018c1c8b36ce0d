#include "tests/bench/playlist.h"

#include "lib/formats/perf/perf-data.h"

enum
{
  WORD = sizeof (uint64_t),
  MOVING_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
  NEEDED_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
};

static int
compare_times (gconstpointer a, gconstpointer b)
{
  const Played *first = a;
  const Played *second = b;

  return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static bool
is_played (const PerfRecord *record)
{
  return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_MMAP2 ||
         record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
         record->type == PERF_RECORD_EXIT;
}

static bool
read_items (Playlist *self, const Cursor file)
{
  Cursor header = file;
  Cursor attr = file;
  Cursor data = file;

  cursor_bytes (&header, PERF_PIPE_HEADER_BYTES + WORD);
  cursor_bytes (&attr, cursor_u64 (&header));
  cursor_u64 (&header);
  cursor_bytes (&data, cursor_u64 (&header));
  data = cursor_slice (&data, cursor_u64 (&header));
  self->attr = self->sample_attr = perf_attr_parse (attr);
  while (cursor_remaining (&data) > 0)
    {
      Played played;
      const uint64_t size = perf_record_read_header (&data, &played.record);

      played.record.body = cursor_slice (&data, size - PERF_HEADER_BYTES);
      played.time_ns = perf_record_get_stamp (&played.record, &self->attr).time_ns;
      if (is_played (&played.record) && cursor_remaining (&played.record.body) >= 3 * WORD)
        g_array_append_val (self->items, played);
    }
  g_array_sort (self->items, compare_times);
  return !data.failed && (self->attr.sample_type & (MOVING_FIELDS | NEEDED_FIELDS)) == NEEDED_FIELDS;
}

Playlist *
playlist_new (const char *path)
{
  g_autoptr (Playlist) self = g_new0 (Playlist, 1);

  self->items = g_array_new (FALSE, FALSE, sizeof (Played));
  self->made = g_string_chunk_new (1 << 20);
  self->file = g_mapped_file_new (path, FALSE, NULL);
  if (self->file == NULL ||
      !read_items (self, cursor_init (g_mapped_file_get_contents (self->file),
                                      g_mapped_file_get_length (self->file), G_BYTE_ORDER)))
    return NULL;
  return g_steal_pointer (&self);
}

void
playlist_free (Playlist *self)
{
  g_array_unref (self->items);
  g_string_chunk_free (self->made);
  g_clear_pointer (&self->file, g_mapped_file_unref);
  g_free (self);
}

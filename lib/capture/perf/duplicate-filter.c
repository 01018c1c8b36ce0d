#include "lib/capture/perf/duplicate-filter.h"

/* The first descriptor that speaks for a thread on a CPU is the only one that is heard. */
typedef struct
{
  const PerfEvent *event;
  int32_t cpu;
  uint64_t id;
} Speaker;

struct DuplicateFilter
{
  const PerfEventTable *events;
  GHashTable *speakers; /* from a tid to an array of Speaker */
};

static void
watch (DuplicateFilter *self, int32_t tid)
{
  g_hash_table_insert (self->speakers, GINT_TO_POINTER (tid), g_array_new (FALSE, FALSE, sizeof (Speaker)));
}

DuplicateFilter *
duplicate_filter_new (const PerfEventTable *events, const GArray *tids)
{
  DuplicateFilter *self = g_new (DuplicateFilter, 1);

  self->events = events;
  self->speakers = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  for (guint i = 0; i < tids->len; i++)
    watch (self, g_array_index (tids, int, i));
  return self;
}

void
duplicate_filter_free (DuplicateFilter *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->speakers);
  g_free (self);
}

static bool
is_heard (GArray *speakers, Speaker speaker)
{
  for (guint i = 0; i < speakers->len; i++)
    {
      const Speaker *first = &g_array_index (speakers, Speaker, i);

      if (first->event == speaker.event && first->cpu == speaker.cpu)
        return first->id == speaker.id;
    }
  g_array_append_val (speakers, speaker);
  return true;
}

bool
duplicate_filter_accept (DuplicateFilter *self, const PerfRecord *record)
{
  if (g_hash_table_size (self->speakers) == 0 || record->type == PERF_RECORD_LOST)
    return true;

  const PerfEvent *event = perf_event_table_find_record (self->events, record);

  if (event == NULL)
    return true;

  const PerfStamp stamp = perf_record_get_stamp (record, &event->attr);
  GArray *speakers = g_hash_table_lookup (self->speakers, GINT_TO_POINTER (stamp.tid));

  if (speakers != NULL && !is_heard (speakers, (Speaker){ event, stamp.cpu, stamp.id }))
    return false;
  if (record->type == PERF_RECORD_FORK)
    {
      Cursor body = record->body;

      cursor_u64 (&body); /* the two pids */

      const int32_t child = (int32_t) cursor_u32 (&body);

      if (speakers != NULL || g_hash_table_contains (self->speakers, GINT_TO_POINTER (child)))
        watch (self, child);
    }
  return true;
}

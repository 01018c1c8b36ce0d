#include "lib/capture/perf/duplicate-filter.h"

/* For each thread, event and CPU, only records with the first id seen are kept. */
typedef struct
{
  const PerfEvent *event;
  int32_t cpu;
  uint64_t id;
} Origin;

struct DuplicateFilter
{
  const PerfEventTable *events;
  GHashTable *origins; /* from a tid to an array of Origin */
};

static void
watch (DuplicateFilter *self, int32_t tid)
{
  g_hash_table_insert (self->origins, GINT_TO_POINTER (tid), g_array_new (FALSE, FALSE, sizeof (Origin)));
}

DuplicateFilter *
duplicate_filter_new (const PerfEventTable *events, const GArray *tids)
{
  DuplicateFilter *self = g_new (DuplicateFilter, 1);

  self->events = events;
  self->origins = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);
  for (guint i = 0; i < tids->len; i++)
    watch (self, g_array_index (tids, int, i));
  return self;
}

void
duplicate_filter_free (DuplicateFilter *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->origins);
  g_free (self);
}

static bool
is_first_origin (GArray *origins, Origin origin)
{
  for (guint i = 0; i < origins->len; i++)
    {
      const Origin *first = &g_array_index (origins, Origin, i);

      if (first->event == origin.event && first->cpu == origin.cpu)
        return first->id == origin.id;
    }
  g_array_append_val (origins, origin);
  return true;
}

bool
duplicate_filter_accept (DuplicateFilter *self, const PerfRecord *record)
{
  if (g_hash_table_size (self->origins) == 0 || record->type == PERF_RECORD_LOST)
    return true;

  const PerfEvent *event = perf_event_table_find_record (self->events, record);

  if (event == NULL)
    return true;

  const PerfStamp stamp = perf_record_get_stamp (record, &event->attr);
  GArray *origins = g_hash_table_lookup (self->origins, GINT_TO_POINTER (stamp.tid));

  if (origins != NULL && !is_first_origin (origins, (Origin){ event, stamp.cpu, stamp.id }))
    return false;
  if (record->type == PERF_RECORD_FORK)
    {
      Cursor body = record->body;

      cursor_u64 (&body); /* the two pids */

      const int32_t child = (int32_t) cursor_u32 (&body);

      if (origins != NULL || g_hash_table_contains (self->origins, GINT_TO_POINTER (child)))
        watch (self, child);
    }
  return true;
}

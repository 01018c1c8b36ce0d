#include "lib/formats/perf/event-table.h"

#include "lib/formats/perf/event-names.h"
#include "lib/util/id-map.h"
#include "lib/util/input-limits.h"

typedef struct
{
  PerfEvent event;
  KindInfo kind;
  bool is_of_one_core; /* it counts on one type of a hybrid CPU's cores */
} Row;

struct PerfEventTable
{
  GPtrArray *rows;
  IdMap by_id;
  GHashTable *name_counts;  /* how many events wanted each name, on each type of core */
  GHashTable *by_kind_name; /* the rows that own a kind */
};

static void
row_free (gpointer data)
{
  Row *row = data;

  g_free (row->event.name);
  g_free (row->event.unit);
  tracepoint_unref (row->event.tracepoint);
  g_free ((char *) row->kind.name);
  g_free ((char *) row->kind.unit);
  g_free (row);
}

PerfEventTable *
perf_event_table_new (void)
{
  PerfEventTable *self = g_new0 (PerfEventTable, 1);

  self->rows = g_ptr_array_new_with_free_func (row_free);
  self->name_counts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->by_kind_name = g_hash_table_new (g_str_hash, g_str_equal);
  return self;
}

void
perf_event_table_free (PerfEventTable *self)
{
  if (self == NULL)
    return;
  g_ptr_array_unref (self->rows);
  id_map_clear (&self->by_id);
  g_hash_table_unref (self->name_counts);
  g_hash_table_unref (self->by_kind_name);
  g_free (self);
}

PerfEvent *
perf_event_table_add (PerfEventTable *self, const PerfAttr *attr)
{
  if (self->rows->len >= LIMIT_KINDS)
    return NULL;

  Row *row = g_new0 (Row, 1);

  row->event.attr = *attr;
  row->event.index = self->rows->len;
  g_ptr_array_add (self->rows, row);
  return &row->event;
}

void
perf_event_table_add_id (PerfEventTable *self, uint32_t index, uint64_t id)
{
  id_map_insert (&self->by_id, id, index);
}

uint32_t
perf_event_table_get_length (const PerfEventTable *self)
{
  return self->rows->len;
}

PerfEvent *
perf_event_table_get (const PerfEventTable *self, uint32_t index)
{
  return index < self->rows->len ? g_ptr_array_index (self->rows, index) : NULL;
}

PerfEvent *
perf_event_table_find_id (const PerfEventTable *self, uint64_t id)
{
  return perf_event_table_get (self, id_map_lookup (&self->by_id, id));
}

PerfEvent *
perf_event_table_find_record (const PerfEventTable *self, const PerfRecord *record)
{
  PerfEvent *first = perf_event_table_get (self, 0);

  if (self->rows->len <= 1)
    return first;

  /* The id is at the same position in every event's records. */
  const uint64_t id = perf_record_get_stamp (record, &first->attr).id;
  PerfEvent *event = perf_event_table_find_id (self, id);

  return event == NULL && (id == 0 || record->type != PERF_RECORD_SAMPLE) ? first : event;
}

/* Some versions of perf leave the type of core out of the name. A generic event has it in its config too. */
static uint32_t
get_core_type (const PerfAttr *attr)
{
  return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE
             ? (uint32_t) (attr->config >> 32)
             : 0;
}

static bool
may_share_kind (const Row *a, const Row *b)
{
  return a->is_of_one_core && b->is_of_one_core && a->kind.flags == b->kind.flags &&
         a->kind.scale == b->kind.scale && g_str_equal (a->kind.unit, b->kind.unit) &&
         a->kind.n_extras == 0 && b->kind.n_extras == 0;
}

/* Names the row's kind. Events of the same name get a "#2" suffix and stay separate kinds, unless they count
 * on different core types. */
static const KindInfo *
name_kind (PerfEventTable *self, Row *row)
{
  const PerfEvent *event = &row->event;
  const bool is_named = event->name != NULL && event->name[0] != '\0';
  g_autofree char *full =
      is_named ? g_strdup (event->name) : perf_name_of (event->attr.type, event->attr.config);
  g_autofree char *plain = perf_name_without_core (full);
  const char *name = plain != NULL ? plain : full;
  char *key = g_strdup_printf ("%u %s", get_core_type (&event->attr), full);
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (self->name_counts, key));
  const Row *owner;

  row->is_of_one_core = plain != NULL || get_core_type (&event->attr) != 0;
  do
    {
      g_free ((char *) row->kind.name);
      row->kind.name = ++count == 1 ? g_strdup (name) : g_strdup_printf ("%s #%u", name, count);
      owner = g_hash_table_lookup (self->by_kind_name, row->kind.name);
    }
  while (owner != NULL && !may_share_kind (owner, row));

  g_hash_table_insert (self->name_counts, key, GUINT_TO_POINTER (count));
  if (owner != NULL)
    return &owner->kind;
  g_hash_table_insert (self->by_kind_name, (char *) row->kind.name, row);
  return &row->kind;
}

static void
make_kind (PerfEventTable *self, Row *row)
{
  PerfEvent *event = &row->event;
  const PerfAttr *attr = &event->attr;
  const char *usual_unit = perf_is_clock (attr->type, attr->config) ? UNIT_NANOSECONDS : UNIT_EVENTS;

  row->kind = (KindInfo){
    .unit = g_strdup (event->unit != NULL ? event->unit : usual_unit),
    .scale = event->scale,
    .flags = KIND_HAS_WEIGHT | (attr->sample_type & PERF_SAMPLE_TIME ? KIND_HAS_TIME : 0) |
             (attr->sample_type & PERF_SAMPLE_CPU ? KIND_HAS_CPU : 0),
    .n_extras = event->tracepoint != NULL ? event->tracepoint->n_fields : 0,
    .extras = event->tracepoint != NULL ? event->tracepoint->extras : NULL,
  };
  event->kind = name_kind (self, row);
}

void
perf_event_table_declare (PerfEventTable *self, PerfEvent *event, const EventSink *sink)
{
  if (event->is_declared)
    return;
  if (event->kind == NULL)
    make_kind (self, (Row *) event);
  event->is_declared = true;
  event_emit_kind (sink, event->kind);
}

void
perf_event_table_declare_all (PerfEventTable *self, const EventSink *sink)
{
  for (guint i = 0; i < self->rows->len; i++)
    {
      PerfEvent *event = perf_event_table_get (self, i);

      if (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_DUMMY)
        perf_event_table_declare (self, event, sink);
    }
}

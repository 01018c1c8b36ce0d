/* The events of one perf recording: their record layouts, their sample ids, and the sample kind of each. Use
 * it from one thread. */
#pragma once

#include "lib/formats/perf/record.h"
#include "lib/formats/perf/tracepoint-format.h"

typedef struct PerfEventTable PerfEventTable;

/* The event owns what it points to. Callers may set its fields until its kind is declared. */
typedef struct
{
  PerfAttr attr;
  uint32_t index;         /* in the table */
  char *name;             /* NULL: derived from type and config */
  char *unit;             /* likewise */
  uint32_t scale;         /* as in KindInfo */
  Tracepoint *tracepoint; /* describes the raw data of its samples; or NULL */
  const KindInfo *kind;
  bool is_declared;
} PerfEvent;

PerfEventTable *perf_event_table_new (void);
void perf_event_table_free (PerfEventTable *self);

/* NULL beyond LIMIT_KINDS. */
PerfEvent *perf_event_table_add (PerfEventTable *self, const PerfAttr *attr);
void perf_event_table_add_id (PerfEventTable *self, uint32_t index, uint64_t id);
uint32_t perf_event_table_get_length (const PerfEventTable *self);
PerfEvent *perf_event_table_get (const PerfEventTable *self, uint32_t index);

/* NULL if no event has that id. */
PerfEvent *perf_event_table_find_id (const PerfEventTable *self, uint64_t id);

/* The event that made one of the kernel's records. NULL if a sample is of no known event. */
PerfEvent *perf_event_table_find_record (const PerfEventTable *self, const PerfRecord *record);

/* Creates the event's kind if it has none, and emits EVENT_KIND. Later calls do nothing. */
void perf_event_table_declare (PerfEventTable *self, PerfEvent *event, const EventSink *sink);

/* Declares every event except dummy events, which only track processes. */
void perf_event_table_declare_all (PerfEventTable *self, const EventSink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfEventTable, perf_event_table_free)

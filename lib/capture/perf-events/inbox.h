/* What the drain thread has for the worker: records copied from the rings, and news of the counters.
 * One thread at a time fills it, and one takes from it. */
#pragma once

#include "lib/capture/perf-events/counters.h"
#include "lib/formats/perf/event-table.h"

typedef struct PerfInbox PerfInbox;

typedef enum
{
  PERF_NOTICE_ON,
  PERF_NOTICE_OFF,
  PERF_NOTICE_GAP,    /* records of the main lane may be missing from now until `until_ns` */
  PERF_NOTICE_MISSED, /* an exact sampler has counted `n_missed` more events than it could write */
} PerfNoticeType;

/* It travels among the records, at its time. */
typedef struct
{
  PerfNoticeType type;
  int64_t time_ns;
  int64_t until_ns;
  uint32_t event;
  uint64_t n_missed;
} PerfNotice;

typedef struct
{
  int64_t complete_ns; /* whatever led to a record of this time has been taken */
  int64_t clock_offset_ns;
  uint64_t n_lost;          /* by the kernel's counters */
  bool may_have_overflowed; /* any ring, at any time */
} PerfReceipt;

/* `plan` outlives the inbox. */
PerfInbox *perf_inbox_new (const PerfPlan *plan);
void perf_inbox_free (PerfInbox *self);

PerfCountersListener perf_inbox_get_listener (PerfInbox *self);

/* Empties the rings. With `may_refuse`, it leaves them to overflow while the worker is far behind. */
void perf_inbox_fill (PerfInbox *self, const PerfCounters *counters, bool may_refuse);
void perf_inbox_add_turn (PerfInbox *self, bool on);

/* Call it with sampling off and the rings empty. Stores the kernel's count of lost records, which may never
 * arrive as a PERF_RECORD_LOST, and compares the exact samplers' records with their counters. */
void perf_inbox_add_losses (PerfInbox *self, const PerfCounters *counters, uint64_t n_lost);

/* Moves the records, the new ids and the notes out. */
PerfReceipt perf_inbox_take (PerfInbox *self, PerfQueue *records, PerfEventTable *events, GPtrArray *notes);

/* Says how much of what was taken still waits. */
void perf_inbox_set_backlog (PerfInbox *self, size_t n_bytes);

/* False for a record of the kernel's. */
bool perf_inbox_read_notice (const PerfRecord *record, PerfNotice *notice);

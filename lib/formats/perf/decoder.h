/* Decodes the kernel's perf records into events, for both the perf engine and the perf.data reader. Records
 * must arrive in time order. Use it from one thread. */
#pragma once

#include "lib/formats/perf/event-table.h"

typedef struct PerfDecoder PerfDecoder;

#define PERF_KERNEL_PATH "[kernel.kallsyms]"

/* `events` outlives the decoder. */
PerfDecoder *perf_decoder_new (PerfEventTable *events, EventSink sink);
void perf_decoder_free (PerfDecoder *self);

/* What is known of the recorded machine. Call these before the records that need it. */
void perf_decoder_set_arch (PerfDecoder *self, Arch arch);
void perf_decoder_set_hostname (PerfDecoder *self, const char *hostname);
void perf_decoder_set_release (PerfDecoder *self, const char *release);
void perf_decoder_add_build_id (PerfDecoder *self, const char *path, const BuildId *build_id);

/* A PerfRecordFunc. Records that cannot be parsed are counted as LOSS_UNPARSED. */
void perf_decoder_decode (const PerfRecord *record, gpointer decoder);

/* A sample of `source` whose stack was made elsewhere. */
void perf_decoder_add_sample (PerfDecoder *self,
                              PerfEvent *source,
                              const PerfSample *sample,
                              const EventStack *stack);

/* Reports the skipped ticks that are pending, where no lost counter includes them. */
void perf_decoder_settle_skipped_ticks (PerfDecoder *self);

/* Adds losses read from the events' lost counters. Those also reported by LOST records count only once. As
 * many as the sample periods show to be skipped timer ticks become LOSS_LATE; all do if `may_have_overflowed`
 * is false. */
void perf_decoder_add_counted_loss (PerfDecoder *self, uint64_t count, bool may_have_overflowed);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfDecoder, perf_decoder_free)

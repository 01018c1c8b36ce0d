/* Parses the metadata of a perf.data file: facts, build ids, and event names and fields. These come in any
 * order, before or after the events that they describe. Use it from one thread. */
#pragma once

#include "lib/formats/perf/decoder.h"
#include "lib/formats/perf/simpleperf.h"

typedef struct PerfFeatures PerfFeatures;

/* `events`, `decoder` and `symbols` must outlive the result. */
PerfFeatures *
perf_features_new (PerfEventTable *events, PerfDecoder *decoder, SimpleperfSymbols *symbols, EventSink sink);
void perf_features_free (PerfFeatures *self);

/* Whether perf_features_read() parses this feature. */
bool perf_features_wants (uint32_t feature);

/* Each of these emits a note if its input is damaged. */
void perf_features_read (PerfFeatures *self, uint32_t feature, Cursor bytes);
void perf_features_read_build_id (PerfFeatures *self, PerfRecord record);
void perf_features_read_event_type (PerfFeatures *self, Cursor bytes);
void perf_features_read_event_update (PerfFeatures *self, Cursor bytes);

/* Names the events that are new since the last call. Call it before decoding their records. */
void perf_features_describe_events (PerfFeatures *self);

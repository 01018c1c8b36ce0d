/* The tracers of one perf source, and the table of the kinds that have a tracer. For threads, see
 * tracer.h. */
#pragma once

#include "lib/capture/tracers/tracer.h"

typedef struct Tracers Tracers;

/* Whether a name in -e is a tracer's. */
bool tracers_know (const char *name);

/* Appends an optional Finding for each kind. */
void tracers_examine (const SourceOptions *options, GPtrArray *findings);

/* `plan` outlives the tracers. */
Tracers *tracers_new (PerfPlan *plan, EventSink sink, ScriptReader scripts);
void tracers_free (Tracers *self);

/* Adds the kind's probes to the plan. */
bool tracers_add (Tracers *self, const char *name, const SourceOptions *options, GError **error);
void tracers_prepare_stop (Tracers *self);

/* Emits the kind that the probe with this index in the plan serves. */
void tracers_declare (const Tracers *self, uint32_t index, const EventSink *sink);

/* False for a record that is not a tracer's. `events` are the plan's. */
bool tracers_take (Tracers *self, const PerfEventTable *events, const PerfRecord *record);

/* A record that an eBPF program wrote to the output with this index in the plan. */
void tracers_take_hit (Tracers *self, uint32_t index, const Hit *hit);
void tracers_observe (Tracers *self, const Event *event);
void tracers_notify (Tracers *self, const PerfNotice *notice);
void tracers_tick (Tracers *self, int64_t now_ns);

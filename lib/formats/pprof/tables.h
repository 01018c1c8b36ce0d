/* The texts and the locations of a pprof profile, which its samples refer to by number.
 * Use the tables from one thread. */
#pragma once

#include "lib/formats/pprof/pprof.h"
#include "lib/formats/pprof/pprof.pb-c.h"
#include "lib/os/read-budget.h"

typedef struct PprofTables PprofTables;

/* `profile` is the whole message. A last field that is cut short is left out. */
PprofTables *pprof_tables_new (Cursor profile, ReadBudget *budget, GError **error);
void pprof_tables_free (PprofTables *self);

/* "" for a number that has no text, which pprof_tables_check() then reports. */
const char *pprof_tables_get_text (PprofTables *self, uint64_t index);

/* The frames of a location, innermost first. A missing location gives one unknown frame, and
 * pprof_tables_check() reports it unless its id is 0. Adds their frame_get_cost() to `*cost`. */
const EventFrame *
pprof_tables_get_frames (PprofTables *self, uint64_t id, uint32_t *n_frames, uint64_t *cost);

bool pprof_tables_check (const PprofTables *self, GError **error);

/* The message in a field, or NULL and an error. */
gpointer pprof_unpack (const ProtobufCMessageDescriptor *type, const PprofField *field, GError **error);

static inline void
pprof_message_free (gpointer message)
{
  protobuf_c_message_free_unpacked (message, NULL);
}

/* Emits notes about ids that were repeated or zero. */
void pprof_tables_note_flaws (const PprofTables *self, const EventSink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PprofTables, pprof_tables_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pprof__SampleType, pprof_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pprof__Sample, pprof_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pprof__Mapping, pprof_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pprof__Location, pprof_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Pprof__Function, pprof_message_free)

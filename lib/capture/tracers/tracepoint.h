/* The running kernel's tracepoints, as their format files in tracefs describe them. Any thread may call
 * these. */
#pragma once

#include "lib/capture/tracefs/tracing-dir.h"
#include "lib/formats/perf/field.h"

typedef struct
{
  char *name;
  uint64_t id;
  GArray *fields; /* of PerfField, without the common ones. An array of numbers is "name[0]" and so on. */
  PerfField type; /* the common field that holds the id */
  PerfField flags;
} Tracepoint;

/* As tracing_dir_open(), but for the kernel's own file system only: libtraceevent is not to be trusted with
 * other text. `purpose` completes "cannot record". */
TracingDir *tracepoints_open (const char *path, const char *purpose, GError **error);

/* `name` is "system:event". */
Tracepoint *tracepoint_load (const TracingDir *dir, const char *name, GError **error);
void tracepoint_free (Tracepoint *self);

/* Copies a field, without its name. */
bool tracepoint_get_field (const Tracepoint *self, const char *name, PerfField *field, GError **error);

/* Of a field that is no text. */
static inline int64_t
tracepoint_read_number (const PerfField *field, Cursor raw)
{
  return perf_field_read (field, raw, NULL).number;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Tracepoint, tracepoint_free)

/* The running kernel's tracepoints, as their format files in tracefs describe them. Any thread may call
 * these. */
#pragma once

#include "lib/capture/tracefs/tracing-dir.h"
#include "lib/formats/perf/tracepoint-format.h"

/* As tracing_dir_open(), but for the kernel's own file system only: a copy may have other ids and offsets
 * than the running kernel. `purpose` completes "cannot record". */
TracingDir *tracepoints_open (const char *path, const char *purpose, GError **error);

/* `name` is "system:event". */
Tracepoint *tracepoint_load (const TracingDir *dir, const char *name, GError **error);

/* Copies the field called `name`. */
bool tracepoint_get_field (const Tracepoint *self, const char *name, PerfField *field, GError **error);

/* Reads a numeric field. */
static inline int64_t
tracepoint_read_number (const PerfField *field, Cursor raw)
{
  return perf_field_read (field, raw, NULL).number;
}

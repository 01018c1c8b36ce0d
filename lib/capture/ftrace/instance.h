/* A tracefs instance: a tracer with its own buffer and options, so that nobody else's is touched.
 * Use it from one thread at a time. */
#pragma once

#include "lib/capture/tracefs/tracing-dir.h"
#include "lib/os/crash-cleanup.h"

typedef struct
{
  TracingDir *dir;
  TracingDir *parent;
  char *name;
  int free_buffer_fd;
  CrashCleanup *cleanup;
} Instance;

/* Makes one with tracing off, after removing those that killed runs have left in `tracing_dir`. If we are
 * killed, a cleanup process removes it. */
Instance *instance_new (const TracingDir *tracing_dir, GError **error);

/* Removes it and frees it. Its files must be closed. Takes NULL. */
bool instance_remove (Instance *self, GError **error);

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

/* Creates an instance with tracing off, after removing any that killed runs left in `tracing_dir`. If we are
 * killed, a cleanup process removes the instance. */
Instance *instance_new (const TracingDir *tracing_dir, GError **error);

/* Removes and frees the instance, whose files must be closed. Accepts NULL. */
bool instance_remove (Instance *self, GError **error);

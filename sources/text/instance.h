/* A tracefs instance: a tracer with its own buffer and options, so that nobody else's is touched.
 * Use it from one thread at a time. */
#pragma once

#include "base/janitor.h"
#include "sources/text/tracing-dir.h"

typedef struct
{
  TracingDir *dir;
  TracingDir *parent;
  char *name;
  int free_buffer_fd;
  Janitor *janitor;
} Instance;

/* Makes one with tracing off, after removing those that killed runs have left in `tracing_dir`. If we are
 * killed, a janitor removes it. */
Instance *instance_new (const TracingDir *tracing_dir, GError **error);

/* Removes it and frees it. Its files must be closed. Takes NULL. */
bool instance_remove (Instance *self, GError **error);

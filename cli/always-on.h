/* The options of `record` for continuous recording: --ring, --rotate and --keep. Main thread only. */
#pragma once

#include "lib/ingest/options.h"

/* A zeroed struct means that none was given. */
typedef struct
{
  uint32_t ring_bytes;
  int64_t period_ns;
  bool has_keep;
  uint32_t n_kept; /* 0 for all */
} AlwaysOn;

GOptionGroup *always_on_get_group (AlwaysOn *self);

/* Fails with STASHPROF_ERROR_USAGE for options that contradict each other. */
bool always_on_check (const AlwaysOn *self, const RecordOptions *options, GError **error);

/* The options of `record` that make it run for good: --ring, --rotate and --keep. */
#pragma once

#include "lib/ingest/options.h"

/* A zeroed struct has none of them. */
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

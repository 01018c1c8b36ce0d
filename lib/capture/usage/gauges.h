/* Reads how busy the machine and the target are, from /proc and /sys. Use them from one thread. */
#pragma once

#include "lib/capture/source.h"

typedef enum
{
  GAUGE_TARGET_CPU,     /* cumulative seconds */
  GAUGE_TARGET_MEMORY,  /* MiB */
  GAUGE_MACHINE_CPU,    /* cumulative seconds, averaged over the CPUs */
  GAUGE_MACHINE_MEMORY, /* MiB */
  GAUGE_FREQUENCY,      /* MHz */
  N_GAUGES,
} Gauge;

typedef struct Gauges Gauges;

/* `root` is the directory that holds proc and sys. The target is that of `options`, with descendants. */
Gauges *gauges_new (const char *root, const SourceOptions *options);
void gauges_free (Gauges *self);

/* Unavailable values are NAN. */
void gauges_read (const Gauges *self, double values[N_GAUGES]);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Gauges, gauges_free)

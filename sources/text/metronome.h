/* Makes a timer fire on each CPU at the sampling rate, for ftrace to catch. They are perf `cpu-clock`
 * counters that nothing reads. Timers that tasks inherit would miss every task shorter than a period.
 * Use it from one thread at a time. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct Metronome Metronome;

/* It starts stopped, and with no timer. */
Metronome *metronome_new (int64_t period_ns);
void metronome_free (Metronome *self);

bool metronome_add_all_cpus (Metronome *self, GError **error);

/* After a stop, no firing is under way. */
void metronome_set_running (const Metronome *self, bool is_running);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Metronome, metronome_free)

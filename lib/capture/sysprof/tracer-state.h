/* The original values of the global tracer settings that the `sysprof` engine changes. They are also saved in
 * a locked file while the engine runs, so that the next run can restore them after a kill. Use it from one
 * thread at a time. */
#pragma once

#include "lib/capture/tracefs/tracing-dir.h"

/* What the engine sets each option to; NULL-terminated. */
extern const char *const sysprof_options[];

/* Older kernels lack the entries of sysprof_options from this index on. */
enum
{
  N_OPTIONS_OF_EVERY_KERNEL = 5
};

typedef struct
{
  char *tracer;
  char *enabled;
  char *tracing_on; /* NULL where there is no such file */
  char *period_us;
  GStrv options; /* the writes that undo sysprof_options */
} TracerState;

/* `iter_ctrl` or `trace_options`. */
const char *tracer_get_options_file (const TracingDir *dir);

TracerState *tracer_state_read (const TracingDir *dir, GError **error);
void tracer_state_free (TracerState *self);

typedef struct StateFile StateFile;

/* Fails with STASHPROF_ERROR_BUSY if another run holds the file of this tracing directory, and with
 * STASHPROF_ERROR_UNSUPPORTED if there is nowhere to keep one. */
StateFile *state_file_lock (const TracingDir *dir, GError **error);

/* The descriptor that holds the lock; -1 for NULL. */
int state_file_get_fd (const StateFile *self);

/* The state saved by a run that was killed since the last boot, or NULL. */
TracerState *state_file_load (const StateFile *self);
bool state_file_save (const StateFile *self, const TracerState *state, GError **error);

/* Unlocks and frees `self`. Deletes the file if `is_restored`, else keeps it for the next run. Accepts
 * NULL. */
void state_file_unlock (StateFile *self, bool is_restored);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TracerState, tracer_state_free)

/* What the `sysprof` engine changes in the global tracer, as it was found. The state is also kept in a
 * locked file for as long as the engine runs, so that the run after a killed one can put it back.
 * Use it from one thread at a time. */
#pragma once

#include "lib/capture/tracefs/tracing-dir.h"

/* What the engine sets each option to; NULL-terminated. */
extern const char *const sysprof_options[];

/* Those after these are unknown to older kernels. */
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

/* What a killed run has left since the machine started, or NULL. */
TracerState *state_file_load (const StateFile *self);
bool state_file_save (const StateFile *self, const TracerState *state, GError **error);

/* Frees it. The file stays, for the next run, unless `is_restored`. Takes NULL. */
void state_file_unlock (StateFile *self, bool is_restored);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TracerState, tracer_state_free)

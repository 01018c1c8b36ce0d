/* Writes a growing recording to the runs directory (lib/ingest/runs.h) on a worker thread, so that it
 * survives a crash or a kill. Call these functions from one thread. */
#pragma once

#include "lib/model/recording.h"
#include "lib/util/error.h"

typedef struct Autosave Autosave;

Autosave *autosave_new (Recording *recording);

/* Signals that the recording is complete. Does not block, and may be called more than once. */
void autosave_end (Autosave *self);

/* Reports a write error, only on the first call after it happened. */
bool autosave_check (Autosave *self, GError **error);

/* Both join the thread, free the autosave and accept NULL. autosave_keep() leaves the complete recording on
 * disk, writing a new file if the first failed. autosave_discard() deletes the file. */
bool autosave_keep (Autosave *self, GError **error);
void autosave_discard (Autosave *self);

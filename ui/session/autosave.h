/* Writes one recording among the runs (lib/ingest/runs.h) while it grows, on a thread of its own, so that no
 * end of the program loses it. One thread calls these functions. */
#pragma once

#include "lib/model/recording.h"
#include "lib/util/error.h"

typedef struct Autosave Autosave;

Autosave *autosave_new (Recording *recording);

/* Says that the recording no longer grows. It does not wait, and may be called again. */
void autosave_end (Autosave *self);

/* Fails, once, after writing has failed. */
bool autosave_check (Autosave *self, GError **error);

/* Both wait for the thread, free the autosave and take NULL. The first leaves the whole recording on disk,
 * if need be by a second try, and the second deletes the file. */
bool autosave_keep (Autosave *self, GError **error);
void autosave_discard (Autosave *self);

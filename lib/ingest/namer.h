/* Names the frames of one recording on a thread of its own, a moment after they appear, so that slow
 * symbol work never holds up the samples. One thread calls these functions. */
#pragma once

#include "lib/model/recording.h"
#include "lib/model/run-state.h"

typedef struct Namer Namer;

typedef enum
{
  NAMER_LIVE,
  NAMER_PIPE,
  NAMER_FILE, /* binaries with a debug file wait for the end, so that few are held at once */
} NamerPace;

/* The namer has `symbolizer` to itself until it is freed. */
Namer *namer_new (Recording *recording, Symbolizer *symbolizer, NamerPace pace);

/* Frames that have no name by now keep none. */
void namer_free (Namer *self);

/* Starts the thread. Without one, all the naming is left to namer_finish(). */
void namer_start (Namer *self);

/* Says which binary a module's names come from, before the module has a frame. */
void namer_bind (Namer *self, ModuleId module, Binary *binary);

/* The same for every module of a recording that is already filled. */
void namer_bind_all (Namer *self, RunState *run);

/* Repeats in the recording of `next` up to `max_frames` frames of generated code that have no name yet, but
 * for those of the `retired` binaries (or NULL). A name that they get there holds for both recordings once
 * these are joined. */
void namer_hand_on (const Namer *self, Namer *next, GPtrArray *retired, uint32_t max_frames);

/* Says that there may be new frames. */
void namer_wake (Namer *self);

/* Stops the thread and names all that is left. Frames that came with names from a file get new ones
 * where their module's binary has become better. */
void namer_finish (Namer *self, const Progress *progress);

/* After the stop or the open that gave `run` and `recording`: asks DEBUGINFOD_URLS, if set, for the files
 * that are missing, and names their frames anew. It waits. */
void namer_download (RunState *run, Recording *recording, Progress *progress);

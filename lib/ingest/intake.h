/* Takes events into a recording: applies them to the process table, interns their stacks and passes new
 * frames to the namer. One thread at a time calls it. */
#pragma once

#include "lib/model/recording.h"
#include "lib/model/run-state.h"
#include "lib/os/read-budget.h"
#include "lib/util/progress.h"

typedef struct Intake Intake;
typedef struct EndedSegment EndedSegment;

typedef struct
{
  bool is_live;
  bool is_stored; /* a complete file, not a stream */
  bool lacks_maps;
  bool brings_names;       /* the recording is filled directly, names included */
  bool has_segments;       /* no recording sees the whole run */
  bool is_one_file;        /* the segments are read together; no heap spans two of them */
  uint32_t n_cpus;         /* of a live machine; else 0 */
  const GArray *only_pids; /* keeps the samples of these and their descendants; NULL for all */
  ReadBudget *budget;      /* of the file that is read, or NULL; it lasts until intake_finish() */
} IntakeSetup;

/* Create at most one intake for each RunState. */
Intake *intake_new (RunState *run, Recording *recording, const IntakeSetup *setup);
void intake_free (Intake *self);

EventSink intake_get_sink (Intake *self);

/* The latest few samples may wait for a batch to fill. This adds them to the recording now. */
void intake_flush (Intake *self);

/* Continues into another recording, which gets the same kinds. */
void intake_switch (Intake *self, Recording *recording);

/* Like intake_switch(), but the old recording is a segment that must still be fully symbolized, and exited
 * processes are dropped. The new segment is not symbolized until intake_resume_naming() or intake_finish().
 * Call those, or this function again, only after ended_segment_finish(). With `is_one_file`, up to
 * `max_unnamed` unnamed JIT frames are carried over, and may still be named in the new segment. */
EndedSegment *intake_end_segment (Intake *self, Recording *recording, uint32_t max_unnamed);
void intake_resume_naming (Intake *self);

/* Symbolizes the rest of the segment and frees `self`. It may run on another thread while the intake
 * continues. */
void ended_segment_finish (EndedSegment *self);

uint32_t intake_get_n_binaries (const Intake *self);

/* Call it after the last event. Waits for symbolization to finish. */
void intake_finish (Intake *self, const Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Intake, intake_free)

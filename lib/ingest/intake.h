/* Takes events into a recording: it applies them to the processes of the run, interns stacks and has new
 * frames named. One thread at a time calls it. */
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
  bool is_stored; /* a file that is all there */
  bool lacks_maps;
  bool brings_names;       /* the recording is filled directly, names included */
  bool has_segments;       /* no recording sees the whole run */
  bool is_one_file;        /* the segments are read together, and no heap is followed from one to the next */
  const GArray *only_pids; /* keeps the samples of these and their descendants; NULL for all */
  ReadBudget *budget;      /* of the file that is read, or NULL; it lasts until intake_finish() */
} IntakeSetup;

/* A run has one intake. */
Intake *intake_new (RunState *run, Recording *recording, const IntakeSetup *setup);
void intake_free (Intake *self);

EventSink intake_get_sink (Intake *self);

/* Goes on into another recording, with the same kinds. */
void intake_switch (Intake *self, Recording *recording);

/* The same, but the old recording is a segment that is to get all its names, and processes that have ended
 * are forgotten. The new segment gets no names until intake_resume_naming() or intake_finish(). Call those,
 * or this again, only after ended_segment_finish(). With `is_one_file`, up to `max_unnamed` frames of
 * generated code are carried over, and may still get their names in the new segment. */
EndedSegment *intake_end_segment (Intake *self, Recording *recording, uint32_t max_unnamed);
void intake_resume_naming (Intake *self);

/* Names the rest of the segment's frames, and frees `self`. Any thread may call it meanwhile. */
void ended_segment_finish (EndedSegment *self);

uint32_t intake_get_n_binaries (const Intake *self);

/* After the last event: waits for the names. */
void intake_finish (Intake *self, const Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Intake, intake_free)

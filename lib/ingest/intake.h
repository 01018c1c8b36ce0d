/* Takes events into a recording. It owns what that needs: the processes, the binaries, the unwinder and
 * the namer. One thread at a time calls it. */
#pragma once

#include "lib/ingest/options.h"
#include "lib/model/recording.h"
#include "lib/os/read-budget.h"
#include "lib/util/progress.h"

typedef struct Intake Intake;
typedef struct IntakeTail IntakeTail;

typedef struct
{
  const MachineOptions *machine;
  bool is_live;
  bool is_stored; /* a file that is all there */
  bool lacks_maps;
  bool brings_names;       /* the recording is filled directly, names included */
  bool is_in_pieces;       /* no recording sees the whole run */
  bool is_one_file;        /* the pieces are read together, and no heap is followed across a cut */
  const GArray *only_pids; /* keeps the samples of these and their descendants; NULL for all */
  ReadBudget *budget;      /* of the file that is read, or NULL; it lasts until intake_finish() */
} IntakeSetup;

Intake *intake_new (Recording *recording, const IntakeSetup *setup);
void intake_free (Intake *self);

EventSink intake_get_sink (Intake *self);

/* Goes on into another recording, with the same kinds. */
void intake_switch (Intake *self, Recording *recording);

/* The same, but the old recording is to get all its names, and what has ended is let go. The new one gets no
 * names until intake_resume_naming() or intake_finish(). These, and the next cut, wait for the tail.
 * In one file, up to `max_unnamed` frames of generated code may still get their names in the new one. */
IntakeTail *intake_cut (Intake *self, Recording *recording, uint32_t max_unnamed);
void intake_resume_naming (Intake *self);

/* Any thread, while the intake goes on: waits for the old recording's names, and frees the tail. */
void intake_tail_finish (IntakeTail *self);

uint32_t intake_get_n_binaries (const Intake *self);

/* After the last event: waits for the names. */
void intake_finish (Intake *self, const Progress *progress);

/* After intake_finish(): as collector_download_names(). */
bool intake_download_names (Intake *self, Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Intake, intake_free)

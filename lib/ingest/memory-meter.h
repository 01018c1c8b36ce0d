/* Charges a file's budget with the memory that its events come to take. Use it from the intake's thread.
 */
#pragma once

#include "lib/model/process-table.h"
#include "lib/model/recording.h"
#include "lib/os/read-budget.h"

typedef struct
{
  ReadBudget *budget;
  const Recording *recording;
  const ProcessTable *processes;
  const KindInfo *kind;     /* of the last sample */
  uint64_t n_event_bytes;   /* what only the events themselves tell */
  uint64_t n_charged_bytes; /* for those and the processes */
  uint64_t work;            /* since the last charge, in frames */
  bool is_exhausted;
} MemoryMeter;

/* Call it before the event is taken. False if it has to be dropped. */
bool memory_meter_admit (MemoryMeter *self, const Event *event);

/* After the last event: charges the rest, and the call tree that inlined functions will make. False if that
 * is too much. */
bool memory_meter_finish (MemoryMeter *self);

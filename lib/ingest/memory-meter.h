/* Charges the memory that a file's events use to its read budget. Use it from the intake's thread. */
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
  uint64_t n_event_bytes;   /* estimated from the events, where nothing can be measured */
  uint64_t n_charged_bytes; /* charged so far for the events and the process table */
  uint64_t work;            /* since the last charge, in frames */
  bool is_exhausted;
} MemoryMeter;

/* Call it before handling each event. False if the budget is exhausted and the event must be dropped. */
bool memory_meter_admit (MemoryMeter *self, const Event *event);

/* Call it after the last event. Charges the rest, and the call tree nodes that inlined functions will add.
 * False if that exceeds the budget. */
bool memory_meter_finish (MemoryMeter *self);

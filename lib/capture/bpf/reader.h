/* Parses the records of the eBPF programs, and answers the misses that they report. Use it from the thread
 * that owns the processes, in time order. */
#pragma once

#include "lib/capture/bpf/programs.h"
#include "lib/formats/perf/record.h"
#include "lib/runtimes/mixed-stack.h"

typedef struct KernelReader KernelReader;

/* Valid until the next read, and no longer than the bytes that it came from. */
typedef struct
{
  uint8_t role;
  Cursor payload;
  EventStack stack;
  RuntimeType runtime_type;
  RuntimeStack runtime; /* for an interpreter */
} KernelRecord;

/* Both arguments outlive the reader. */
KernelReader *kernel_reader_new (KernelPrograms *programs, RunState *run);
void kernel_reader_free (KernelReader *self);

/* False if the record is shorter than its header says. */
bool kernel_reader_read (KernelReader *self, Cursor bytes, KernelRecord *record);

/* Loads the rules that the last record lacked, if any. Call it once the record's process is in the table. */
void kernel_reader_answer_miss (KernelReader *self, const PerfStamp *stamp);

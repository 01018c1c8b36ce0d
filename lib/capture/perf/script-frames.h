/* Adds the frames of interpreters and JITs to the perf engine's stacks, and tells the eBPF programs which
 * processes have one. Use it from the worker, in time order. */
#pragma once

#include "lib/capture/bpf/reader.h"

typedef struct ScriptFrames ScriptFrames;

/* `programs` may be NULL. It and `run` outlive the result. */
ScriptFrames *script_frames_new (RunState *run, KernelPrograms *programs, EventSink notes);
void script_frames_free (ScriptFrames *self);

/* `stack` is valid until the next call. `record` is NULL unless the stack is that of an eBPF program. */
void
script_frames_add (ScriptFrames *self, const PerfStamp *stamp, EventStack *stack, const KernelRecord *record);

/* Whether there have been stacks whose names depend on reading them soon. Any thread may call it. */
bool script_frames_need_haste (const ScriptFrames *self);

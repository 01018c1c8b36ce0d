/* Unwinds the stubs that `python -X perf` puts before each call of its loop, which have no unwind table. Use
 * it from one thread. */
#pragma once

#include "lib/runtimes/process-memory.h"
#include "lib/unwind/unwinder.h"

enum
{
  N_PYTHON_TRAMPOLINE_PLACES = 1024,
};

/* What is known of the addresses of recent frames. It starts zeroed. */
typedef struct
{
  uint64_t addresses[N_PYTHON_TRAMPOLINE_PLACES];
  uint8_t frame_bytes[N_PYTHON_TRAMPOLINE_PLACES]; /* with the return address; 0 if it is no trampoline's */
} PythonTrampolines;

/* As a FrameVisitor. */
bool python_trampolines_step (PythonTrampolines *self,
                              ProcessMemory *memory,
                              const VisitedFrame *frame,
                              StepResult *result);

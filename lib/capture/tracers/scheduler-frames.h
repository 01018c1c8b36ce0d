/* Strips the scheduler's and the tracing frames from a wait's stack, so that the innermost function shows
 * what the thread waits for. Use each struct from one thread. */
#pragma once

#include "lib/event.h"
#include "lib/symbols/kernel-symbols.h"

/* The address range of the kernel's scheduler functions. Set `kernel_symbols`, and zero the rest. */
typedef struct
{
  KernelSymbols *kernel_symbols; /* searched at the first stack, so that the start does not wait for it */
  uint64_t start;
  uint64_t end;
  bool was_sought;
} SchedulerFrames;

/* Like held_stack_new(), without the innermost `n_frames` scheduler frames. Keeps every frame if kernel
 * addresses are hidden. A stack with kernel addresses must have no named frames. */
EventStack *scheduler_frames_hold_without (SchedulerFrames *self, EventStack stack, uint32_t n_frames);

/* Every wait ends in __schedule() and one of its few callers. Without those, and what traces them, the
 * innermost function is the one that says what the thread waits for. Use each struct from one thread. */
#pragma once

#include "lib/event.h"
#include "lib/symbols/kernel-symbols.h"

/* Where the kernel keeps the functions that sleep. Set `kernel_symbols`, and zero the rest. */
typedef struct
{
  KernelSymbols *kernel_symbols; /* searched at the first stack, so that the start does not wait for it */
  uint64_t start;
  uint64_t end;
  bool was_sought;
} SchedulerFrames;

/* As held_stack_new(), less `n_frames` of the scheduler's. It keeps every frame where the kernel hides its
 * addresses. */
EventStack *scheduler_frames_hold_without (SchedulerFrames *self, EventStack stack, uint32_t n_frames);

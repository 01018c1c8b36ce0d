/* Tells the work that interrupts bring to an idle CPU from idleness. The kernel runs that work on the idle
 * task, so only the stack shows it. Any thread may call these. */
#pragma once

#include "lib/event.h"

enum
{
  MAX_SOFTIRQ_FUNCTIONS = 8, /* the compiler may split or clone one */
};

/* Where the functions that run softirqs are. A zeroed struct knows none. */
typedef struct
{
  uint64_t starts[MAX_SOFTIRQ_FUNCTIONS];
  uint64_t ends[MAX_SOFTIRQ_FUNCTIONS];
  uint32_t n_functions;
} SoftirqFrames;

/* It reads all of kallsyms, so call it before sampling starts. It finds none if addresses are hidden. */
SoftirqFrames softirq_frames_find (void);

/* Cuts a kernel stack down to the softirq in it, without the idle loop that was interrupted. False if there
 * is none. */
bool softirq_frames_cut (const SoftirqFrames *self, EventStack *stack);

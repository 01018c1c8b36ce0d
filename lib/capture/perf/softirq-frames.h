/* Distinguishes softirq work on an idle CPU from idleness. The kernel runs that work on the idle task, so
 * only the stack trace shows it. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/symbols/kernel-symbols.h"

/* The functions that run softirqs; none if addresses are hidden. This may read kallsyms, so call it before
 * sampling starts. */
KernelRanges softirq_frames_find (KernelSymbols *kernel_symbols);

/* Cuts a kernel stack down to the softirq in it, without the idle loop that was interrupted. False if there
 * is none. */
bool softirq_frames_cut (const KernelRanges *functions, EventStack *stack);

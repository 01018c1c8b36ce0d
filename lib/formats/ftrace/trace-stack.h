/* The frames of one sample in the stack-trace dialect, from their text to an event's stack.
 * A zeroed struct is an empty stack. Use it from one thread. */
#pragma once

#include "lib/formats/ftrace/frame-names.h"

typedef struct
{
  uint64_t address;      /* or 0 */
  const FrameName *name; /* or NULL */
} TraceStackFrame;

typedef struct
{
  TraceStackFrame *frames; /* innermost first; the owner frees it */
  uint32_t n_frames;
  uint32_t n_kernel;
  uint32_t capacity;
} TraceStack;

/* Kernel frames come first. False if the text is no frame, or the stack is too deep. */
bool trace_stack_add (TraceStack *self, FrameNames *names, Span text, bool is_user);

bool trace_stack_has_role (const TraceStack *self, FrameRole role);

/* Drops the frames of the timer interrupt that took the sample. False if its entry point is not known
 * by name, so that some of them are left. */
bool trace_stack_drop_interrupt (TraceStack *self);

/* Drops the frames that a softirq interrupted. False if the stack has no softirq frame. */
bool trace_stack_keep_softirq (TraceStack *self);

/* The result points into the scratch arrays `addresses`, of uint64_t, and `frames`, of EventFrame. A kernel
 * frame with both an address and a name gives its address if `has_kallsyms`, and else its name. */
EventStack trace_stack_get (const TraceStack *self, bool has_kallsyms, GArray *addresses, GArray *frames);

/* The frames of one sample in the stack-trace dialect, from their text to an event's stack.
 * A zeroed struct is an empty stack. Use it from one thread. */
#pragma once

#include "lib/formats/ftrace/frame-names.h"

typedef struct
{
  uint64_t address; /* or 0 */
  FrameName *name;  /* or NULL */
} TraceStackFrame;

typedef struct
{
  TraceStackFrame *frames; /* innermost first */
  uint32_t n_frames;
  uint32_t n_kernel;
  uint32_t capacity;
} TraceStack;

void trace_stack_clear (TraceStack *self);

/* Kernel frames come first. False if the text is no frame, or the stack is too deep. */
bool trace_stack_add (TraceStack *self, FrameNames *names, Span text, bool is_user);

bool trace_stack_has_role (const TraceStack *self, FrameRole role);

/* Drops the frames of the timer interrupt that took the sample. False if its entry point is not known
 * by name, so that some of them are left. */
bool trace_stack_drop_interrupt (TraceStack *self);

/* Drops what a softirq has interrupted. False if the stack is of no softirq. */
bool trace_stack_keep_softirq (TraceStack *self);

/* Emits `event` with this stack, leaving `event->sample.stack.end` as it is. With `keeps_addresses`, the
 * names of kernel frames that have an address are not used. `scratch` is any array of bytes. */
void trace_stack_emit (
    const TraceStack *self, Event *event, bool keeps_addresses, GByteArray *scratch, const EventSink *sink);

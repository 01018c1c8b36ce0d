#include "lib/capture/tracers/scheduler-frames.h"

#include "lib/capture/tracers/held-stack.h"

enum
{
  MAX_TRACING_FRAMES = 3,
};

/* 0 if the kernel hides it. */
static uint64_t
find_address (KernelSymbols *kernel_symbols, const char *name)
{
  return kernel_symbols_find_functions (kernel_symbols, (const char *const[]){ name, NULL }).starts[0];
}

static uint32_t
count_frames (const SchedulerFrames *self, const EventStack *stack, uint32_t n_frames)
{
  for (uint32_t i = 0; i <= MAX_TRACING_FRAMES && i + n_frames < stack->n_kernel; i++)
    if (stack->addresses[i] >= self->start && stack->addresses[i] < self->end)
      return i + n_frames;
  return 0;
}

EventStack *
scheduler_frames_hold_without (SchedulerFrames *self, EventStack stack, uint32_t n_frames)
{
  if (!self->was_sought)
    {
      self->start = find_address (self->kernel_symbols, "__sched_text_start");
      self->end = find_address (self->kernel_symbols, "__sched_text_end");
      self->was_sought = true;
    }

  const uint32_t n_dropped = count_frames (self, &stack, n_frames);

  if (n_dropped == 0)
    return held_stack_new (&stack);
  stack.addresses += n_dropped;
  stack.n_addresses -= n_dropped;
  stack.n_kernel -= n_dropped;

  EventStack *held = held_stack_new (&stack);

  ((uint64_t *) held->addresses)[0]--; /* from the return address into the call */
  return held;
}

#include "lib/capture/tracers/scheduler-frames.h"

#include <stdio.h>

#include "lib/capture/tracers/held-stack.h"

enum
{
  MAX_TRACING_FRAMES = 3,
};

static void
seek (SchedulerFrames *self)
{
  FILE *symbols = fopen ("/proc/kallsyms", "re");
  g_autofree char *line = NULL;
  size_t capacity = 0;

  self->was_sought = true;
  if (symbols == NULL)
    return;
  while (self->end == 0 && getline (&line, &capacity, symbols) > 0)
    if (g_str_has_suffix (line, " __sched_text_start\n"))
      self->start = g_ascii_strtoull (line, NULL, 16);
    else if (g_str_has_suffix (line, " __sched_text_end\n"))
      self->end = g_ascii_strtoull (line, NULL, 16);
  fclose (symbols);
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
    seek (self);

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

#include "sources/tracers/scheduler-frames.h"

#include <stdio.h>

#include "sources/tracers/held-stack.h"

enum
{
  MAX_TRACING_FRAMES = 3,
  N_SCHEDULER_FRAMES = 2,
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
count_frames (const SchedulerFrames *self, const EventStack *stack)
{
  for (uint32_t i = 0; i <= MAX_TRACING_FRAMES && i + N_SCHEDULER_FRAMES < stack->n_kernel; i++)
    if (stack->addresses[i] >= self->start && stack->addresses[i] < self->end)
      return i + N_SCHEDULER_FRAMES;
  return 0;
}

EventStack *
scheduler_frames_hold_without (SchedulerFrames *self, EventStack stack)
{
  if (!self->was_sought)
    seek (self);

  const uint32_t n_dropped = count_frames (self, &stack);

  if (n_dropped == 0)
    return held_stack_new (&stack);
  stack.addresses += n_dropped;
  stack.n_addresses -= n_dropped;
  stack.n_kernel -= n_dropped;

  EventStack *held = held_stack_new (&stack);

  ((uint64_t *) held->addresses)[0]--; /* from the return address into the call */
  return held;
}

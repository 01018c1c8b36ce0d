#include "lib/formats/ftrace/trace-stack.h"

#include "lib/util/input-limits.h"

void
trace_stack_clear (TraceStack *self)
{
  g_free (self->frames);
  *self = (TraceStack){ 0 };
}

bool
trace_stack_add (TraceStack *self, FrameNames *names, Span text, bool is_user)
{
  TraceFrame frame;

  if (self->n_frames == LIMIT_STACK_FRAMES || !trace_frame_parse (text, is_user, &frame))
    return false;

  /* Old kernels end a stack with a word of ones, and print the places after it too. */
  FrameName *name = frame_names_intern (names, &frame, is_user);
  if (name == NULL && (frame.address == 0 || frame.address == UINT32_MAX || frame.address == UINT64_MAX))
    return true;

  if (self->n_frames == self->capacity)
    {
      self->capacity = MAX (2 * self->capacity, 8);
      self->frames = g_renew (TraceStackFrame, self->frames, self->capacity);
    }
  self->frames[self->n_frames++] = (TraceStackFrame){ frame.address, name };
  self->n_kernel += !is_user;
  return true;
}

static FrameRole
get_role (const TraceStack *self, uint32_t index)
{
  return self->frames[index].name != NULL ? self->frames[index].name->role : ROLE_NONE;
}

/* The number of frames through the first run of those with `role`; 0 if there is none. */
static uint32_t
count_through_role (const TraceStack *self, FrameRole role)
{
  uint32_t index = 0;

  while (index < self->n_kernel && get_role (self, index) != role)
    index++;
  if (index == self->n_kernel)
    return 0;
  while (index < self->n_kernel && get_role (self, index) == role)
    index++;
  return index;
}

bool
trace_stack_has_role (const TraceStack *self, FrameRole role)
{
  return count_through_role (self, role) > 0;
}

bool
trace_stack_drop_interrupt (TraceStack *self)
{
  uint32_t n_through_entry = count_through_role (self, ROLE_INTERRUPT_ENTRY);
  uint32_t n_dropped = n_through_entry > 0 ? n_through_entry : count_through_role (self, ROLE_TIMER);

  if (n_dropped > 0)
    {
      self->n_kernel -= n_dropped;
      self->n_frames -= n_dropped;
      memmove (self->frames, self->frames + n_dropped, self->n_frames * sizeof *self->frames);
    }
  return n_through_entry > 0 || self->n_kernel == 0;
}

bool
trace_stack_keep_softirq (TraceStack *self)
{
  self->n_frames = self->n_kernel = count_through_role (self, ROLE_SOFTIRQ);
  return self->n_frames > 0;
}

/* The option `sym-userobj` alone gives a file and an offset from the start of its mapping. That is not
 * an offset in the file, so it can serve only as a name. */
static bool
lacks_user_address (const TraceStack *self)
{
  for (uint32_t i = self->n_kernel; i < self->n_frames; i++)
    if (self->frames[i].address == 0)
      return true;
  return false;
}

static void
fill_names (const TraceStack *self, EventStack *stack, GByteArray *scratch)
{
  g_byte_array_set_size (scratch, self->n_frames * sizeof (EventFrame));
  EventFrame *frames = (gpointer) scratch->data;

  for (uint32_t i = 0; i < self->n_frames; i++)
    {
      const FrameName *name = self->frames[i].name;

      frames[i] = (EventFrame){ .name = name != NULL ? name->name : NULL,
                                .module = name != NULL ? name->module : NULL,
                                .flags = i < self->n_kernel ? FUNCTION_KERNEL : 0 };
    }
  stack->frames = frames;
  stack->n_frames = self->n_frames;
}

static void
fill_addresses (const TraceStack *self,
                EventStack *stack,
                bool keeps_addresses,
                GByteArray *scratch,
                const EventSink *sink)
{
  g_byte_array_set_size (scratch, self->n_frames * sizeof (uint64_t));
  uint64_t *addresses = (gpointer) scratch->data;

  for (uint32_t i = 0; i < self->n_frames; i++)
    {
      const TraceStackFrame *frame = &self->frames[i];

      if (i >= self->n_kernel || frame->name == NULL || (keeps_addresses && frame->address != 0))
        addresses[i] = frame->address;
      else
        addresses[i] = frame_name_announce (frame->name, sink);
    }
  stack->addresses = addresses;
  stack->n_addresses = self->n_frames;
  stack->n_kernel = self->n_kernel;
}

void
trace_stack_emit (
    const TraceStack *self, Event *event, bool keeps_addresses, GByteArray *scratch, const EventSink *sink)
{
  EventStack *stack = &event->sample.stack;

  *stack = (EventStack){ .end = stack->end };
  if (lacks_user_address (self))
    fill_names (self, stack, scratch);
  else
    fill_addresses (self, stack, keeps_addresses, scratch, sink);
  event_emit (sink, event);
}

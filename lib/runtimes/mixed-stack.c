#include "lib/runtimes/mixed-stack.h"

enum
{
  LARGEST_FRAME_BYTES = 64 << 20, /* a caller that is further away is on another stack */
};

struct MixedStack
{
  GArray *frames;         /* of EventFrame; `n_inner` counts user addresses until finish() */
  GArray *addresses;      /* of uint64_t */
  GArray *stack_pointers; /* of uint32_t, for each user address; 0 where unknown */
  GStringChunk *text;

  /* During a build. */
  Runtime *runtime;
  UnwoundStack native;
  uint32_t position; /* the index of the native frame that new frames are called from */
};

MixedStack *
mixed_stack_new (void)
{
  MixedStack *self = g_new0 (MixedStack, 1);

  self->frames = g_array_new (FALSE, FALSE, sizeof (EventFrame));
  self->addresses = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  self->stack_pointers = g_array_new (FALSE, TRUE, sizeof (uint32_t));
  self->text = g_string_chunk_new (1000);
  return self;
}

void
mixed_stack_free (MixedStack *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->frames);
  g_array_unref (self->addresses);
  g_array_unref (self->stack_pointers);
  g_string_chunk_free (self->text);
  g_free (self);
}

/* A frame that stands for no one function, such as "[Python runtime]". */
static void
add_marker (MixedStack *self, const char *before, const char *after, FunctionFlags flags)
{
  g_autofree char *name = g_strconcat (before, self->runtime->file->class->language, after, NULL);
  const EventFrame frame = {
    .name = g_string_chunk_insert (self->text, name),
    .flags = FUNCTION_SCRIPT | flags,
    .n_inner = self->position,
  };

  g_array_append_val (self->frames, frame);
}

void
mixed_stack_add (MixedStack *self, const ScriptFrame *frame)
{
  if (frame->name == NULL)
    {
      add_marker (self, "[unknown ", " function]", FUNCTION_UNNAMED);
      return;
    }

  const char *file = frame->file != NULL ? g_string_chunk_insert (self->text, frame->file) : NULL;
  const EventFrame added = {
    .name = g_string_chunk_insert (self->text, frame->name),
    .module = file,
    .offset = frame->first_line,
    .file = file,
    .line = frame->line,
    .flags = FUNCTION_SCRIPT,
    .n_inner = self->position,
  };

  g_array_append_val (self->frames, added);
}

static bool
visit_frame (const VisitedFrame *frame, StepResult *result, gpointer data)
{
  MixedStack *self = data;
  const RuntimeClass *class = self->runtime->file->class;

  self->position = frame->index;
  if (class->unwind != NULL && class->unwind (self->runtime, frame, self, result))
    return true;
  if (frame->index >= self->stack_pointers->len)
    g_array_set_size (self->stack_pointers, frame->index + 1);
  g_array_index (self->stack_pointers, uint32_t, frame->index) =
      (uint32_t) frame->registers->values[frame->processor->sp];
  return false;
}

/* Placing an interpreter's frames among the native ones */

static uint64_t
get_address (const MixedStack *self, uint32_t index)
{
  const uint64_t address = self->native.addresses[index];

  return (address & UNWIND_EXACT) != 0 ? address & ~UNWIND_EXACT : address - 1;
}

static bool
is_loop (const MixedStack *self, uint32_t index)
{
  return self->runtime->file->class->is_interpreter_loop (self->runtime, get_address (self, index));
}

static bool
holds_anchor (const MixedStack *self, uint32_t index, uint32_t anchor)
{
  const uint32_t *pointers = (const uint32_t *) self->stack_pointers->data;

  if (index + 1 >= self->stack_pointers->len || pointers[index] == 0 || pointers[index + 1] == 0)
    return false;

  const uint32_t size = pointers[index + 1] - pointers[index];

  return size <= LARGEST_FRAME_BYTES && anchor - pointers[index] < size;
}

/* The native frame that runs a group of frames, from `first` on; `n_addresses` if there is none. */
static uint32_t
find_native_call (const MixedStack *self, uint32_t first, uint32_t anchor)
{
  for (uint32_t i = first; anchor != 0 && i < self->native.n_addresses; i++)
    if (holds_anchor (self, i, anchor))
      return i;
  while (first < self->native.n_addresses && !is_loop (self, first))
    first++;
  return first;
}

/* The innermost loop may not have made its frame yet, or may have left it. Without anchors, only counting
 * shows that. Returns the first native frame that can run a group. */
static uint32_t
skip_idle_loop (const MixedStack *self, const RuntimeStack *walked)
{
  uint32_t n_groups = 0;
  uint32_t n_loops = 0;

  for (uint32_t i = 0; i < walked->n_frames; i++)
    {
      if (walked->frames[i].anchor != 0)
        return 0;
      n_groups += walked->frames[i].ends_call || i + 1 == walked->n_frames;
    }
  for (uint32_t i = 0; i < self->native.n_addresses; i++)
    n_loops += is_loop (self, i);
  return walked->end == RUNTIME_STEP_DONE && n_loops == n_groups + 1 ? find_native_call (self, 0, 0) + 1 : 0;
}

/* The innermost frame in the runtime's own file; `n_addresses` if there is none. */
static uint32_t
find_innermost_own (const MixedStack *self, Process *process)
{
  CodePlace place;
  uint32_t i = 0;

  while (i < self->native.n_addresses && !(process_locate (process, get_address (self, i), &place) &&
                                           binary_get_plumbing_test (place.binary) != NULL))
    i++;
  return i;
}

static void
place_frames (MixedStack *self, Process *process, const RuntimeStack *walked)
{
  const uint32_t n_native = self->native.n_addresses;
  uint32_t first = skip_idle_loop (self, walked);

  for (uint32_t start = 0, end = 0; start < walked->n_frames; start = ++end)
    {
      while (end + 1 < walked->n_frames && !walked->frames[end].ends_call)
        end++;

      const uint32_t found = find_native_call (self, first, walked->frames[end].anchor);

      /* A stack that was cut may lack the call. In a whole one, the group stays with the last. */
      if (found < n_native || self->native.end != STACK_WHOLE)
        self->position = found;
      else if (start == 0)
        self->position = find_innermost_own (self, process);
      first = MIN (self->position + 1, n_native);
      for (uint32_t i = start; i <= end; i++)
        if (walked->frames[i].code != 0)
          {
            const ScriptFrame frame =
                self->runtime->file->class->name_frame (self->runtime, &walked->frames[i]);

            mixed_stack_add (self, &frame);
          }
    }
}

static void
add_interpreted_frames (MixedStack *self, Process *process, const RuntimeStack *walked)
{
  self->position = 0;
  if (walked != NULL)
    place_frames (self, process, walked);
  if (self->frames->len > 0)
    {
      if (walked->end != RUNTIME_STEP_DONE && self->native.end == STACK_WHOLE)
        self->native.end = walked->end == RUNTIME_STEP_FAILED ? STACK_CUT_BROKEN : STACK_CUT_DEPTH;
      return;
    }

  /* The plumbing is folded, so something must take its cost. */
  self->position = find_innermost_own (self, process);
  if (self->position == self->native.n_addresses)
    return;
  if (walked != NULL ? walked->end == RUNTIME_STEP_DONE
                     : find_native_call (self, 0, 0) == self->native.n_addresses)
    add_marker (self, "[", " runtime]", 0);
  else
    mixed_stack_add (self, &(ScriptFrame){ 0 });
}

/* The result */

static bool
is_in_file (Process *process, uint64_t address)
{
  CodePlace place;

  return process_locate (process, address, &place) && binary_get_type (place.binary) == BINARY_FILE;
}

/* Leaves out the addresses in generated code that have names. */
static void
finish (MixedStack *self, Process *process)
{
  EventFrame *frames = (EventFrame *) self->frames->data;
  guint next = 0;

  for (uint32_t i = 0; i <= self->native.n_addresses; i++)
    {
      const guint first = next;

      for (; next < self->frames->len && frames[next].n_inner == i; next++)
        frames[next].n_inner = self->addresses->len;
      if (i < self->native.n_addresses && (next == first || is_in_file (process, get_address (self, i))))
        g_array_append_val (self->addresses, self->native.addresses[i]);
    }
  g_array_set_size (self->frames, next);
}

EventStack
mixed_stack_build (MixedStack *self,
                   Runtime *runtime,
                   Unwinder *unwinder,
                   Process *process,
                   const EventStack *stack,
                   const RuntimeStack *walked)
{
  self->runtime = runtime;
  g_string_chunk_clear (self->text);
  g_array_set_size (self->frames, 0);
  g_array_append_vals (g_array_set_size (self->addresses, 0), stack->addresses, stack->n_kernel);
  g_array_set_size (self->stack_pointers, 0);
  if (walked != NULL)
    g_array_append_vals (self->stack_pointers, walked->stack_pointers, walked->n_stack_pointers);

  self->native = stack->user_state != NULL
                     ? unwinder_visit (unwinder, process, stack, visit_frame, self)
                     : (UnwoundStack){ stack->addresses + stack->n_kernel,
                                       stack->n_addresses - stack->n_kernel, stack->end };
  if (runtime->file->class->step != NULL)
    add_interpreted_frames (self, process, walked);
  finish (self, process);
  return (EventStack){
    .addresses = (const uint64_t *) self->addresses->data,
    .n_addresses = self->addresses->len,
    .n_kernel = stack->n_kernel,
    .user_state = stack->user_state,
    .frames = (const EventFrame *) self->frames->data,
    .n_frames = self->frames->len,
    .end = self->native.end,
    .is_unwound = true,
    .is_finished = true,
  };
}

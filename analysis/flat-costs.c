/* A walk down the trie that follows child links waits for memory at every step. So the order of the walk is
 * worked out first, in two plain passes, and the walk then asks for its stacks ahead of time. */
#include "analysis/flat-costs.h"

#include "base/memory.h"

enum
{
  PREFETCH_AHEAD = 32,
};

/* The functions of each frame: copied, since a frame may be named anew meanwhile. */
typedef struct
{
  uint32_t *starts; /* by frame, and one more */
  GArray *functions;
} FrameFunctions;

/* An outermost call that the walk is within. */
typedef struct
{
  FunctionId function;
  uint32_t end; /* the place after the last stack below it */
} OpenCall;

/* A function's total is the weight that the walk meets within its outermost calls. */
typedef struct
{
  FunctionCost *costs;
  bool *is_open;   /* by function */
  OpenCall *calls; /* outermost first */
  uint32_t n_calls;
  uint64_t met;
} Walk;

uint8_t *
flat_costs_list_ends (const Recording *recording, uint32_t n_stacks)
{
  const BlockArray *stacks = stack_stash_get_nodes (recording_get_stash (recording));
  const Catalog *catalog = recording_get_catalog (recording);
  const uint32_t n_frames = catalog_get_n_frames (catalog);
  g_autofree uint8_t *frame_ends = g_new (uint8_t, n_frames);
  uint8_t *ends = memory_new_table (n_stacks, sizeof *ends);

  for (FrameId frame = 0; frame < n_frames; frame++)
    frame_ends[frame] = frame_get_stack_end (catalog_get_frame (catalog, frame));
  for (StackId id = 1; id < n_stacks; id++)
    {
      const StackNode *stack = block_array_at (stacks, StackNode, id);

      ends[id] = frame_ends[stack->frame] != STACK_WHOLE ? frame_ends[stack->frame] : ends[stack->parent];
    }
  return ends;
}

static FrameFunctions
list_functions (const Catalog *catalog)
{
  const uint32_t n_frames = catalog_get_n_frames (catalog);
  const FrameFunctions self = {
    .starts = memory_new_array ((size_t) n_frames + 1, sizeof (uint32_t)),
    .functions = g_array_sized_new (FALSE, FALSE, sizeof (FunctionId), n_frames),
  };
  uint32_t length = 0;

  for (FrameId frame = 0; frame < n_frames; frame++)
    {
      const Naming *naming = catalog_get_naming (catalog, frame);

      self.starts[frame] = length;
      if (length + naming->n_locations > self.functions->len)
        g_array_set_size (self.functions, length + naming->n_locations + (n_frames - frame));
      for (uint32_t i = 0; i < naming->n_locations; i++)
        g_array_index (self.functions, FunctionId, length++) = naming->locations[i].function;
    }
  self.starts[n_frames] = length;
  return self;
}

/* Lists the stacks in the order of the walk, and gives for each stack the place after the last one below it.
 */
static void
order_stacks (const BlockArray *stacks, uint32_t n_stacks, StackId *order, uint32_t *ends)
{
  /* At first `ends` counts the stacks below. Then it holds the next free place among them. */
  for (StackId id = n_stacks - 1; id > STACK_ROOT; id--)
    ends[block_array_at (stacks, StackNode, id)->parent] += ends[id] + 1;

  ends[STACK_ROOT] = 1;
  for (StackId id = 1; id < n_stacks; id++)
    {
      const StackId parent = block_array_at (stacks, StackNode, id)->parent;
      const uint32_t place = ends[parent];

      ends[parent] += ends[id] + 1;
      ends[id] = place + 1;
      order[place] = id;
    }
}

static inline void
open_call (Walk *self, FunctionId function, uint32_t end)
{
  if (self->is_open[function])
    return;
  self->is_open[function] = true;
  self->costs[function].total -= self->met;
  self->calls[self->n_calls++] = (OpenCall){ function, end };
}

static inline void
close_calls (Walk *self, uint32_t place)
{
  for (; self->n_calls > 0 && self->calls[self->n_calls - 1].end <= place; self->n_calls--)
    {
      const FunctionId function = self->calls[self->n_calls - 1].function;

      self->is_open[function] = false;
      self->costs[function].total += self->met;
    }
}

FunctionCost *
flat_costs_sum (const Recording *recording, const uint64_t *weights, uint32_t n_stacks, uint32_t *n_functions)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const BlockArray *stacks = stack_stash_get_nodes (recording_get_stash (recording));
  const FrameFunctions frames = list_functions (catalog);
  const FunctionId *functions = (const FunctionId *) frames.functions->data;
  g_autofree StackId *order = memory_new_array (n_stacks, sizeof *order);
  g_autofree uint32_t *ends = memory_new_table (n_stacks, sizeof *ends);

  *n_functions = catalog_get_n_functions (catalog);

  g_autofree bool *is_open = g_new0 (bool, *n_functions);
  g_autofree OpenCall *calls = g_new (OpenCall, *n_functions);
  Walk walk = { g_new0 (FunctionCost, *n_functions), is_open, calls, 0, weights[STACK_ROOT] };

  order_stacks (stacks, n_stacks, order, ends);
  walk.costs[FUNCTION_ID_EVERYTHING].self = walk.met;
  for (uint32_t place = 1; place < n_stacks; place++)
    {
      const StackId stack = order[place];
      const StackId coming = order[place + MIN (PREFETCH_AHEAD, n_stacks - 1 - place)];
      const FrameId frame = block_array_at (stacks, StackNode, stack)->frame;
      FunctionId function = FUNCTION_ID_EVERYTHING;

      __builtin_prefetch (block_array_at (stacks, StackNode, coming));
      __builtin_prefetch (&ends[coming]);
      __builtin_prefetch (&weights[coming]);
      close_calls (&walk, place);
      for (uint32_t i = frames.starts[frame]; i < frames.starts[frame + 1]; i++)
        {
          function = functions[i];
          open_call (&walk, function, ends[stack]);
        }
      walk.costs[function].self += weights[stack];
      walk.met += weights[stack];
    }
  close_calls (&walk, n_stacks);
  walk.costs[FUNCTION_ID_EVERYTHING].total = walk.met;
  g_free (frames.starts);
  g_array_unref (frames.functions);
  return walk.costs;
}

/* A walk down the trie that follows child links waits for memory at every step. So the order of the walk is
 * worked out first, in two plain passes, and the walk then asks for its stacks ahead of time. */
#include "lib/analysis/flat-costs.h"

#include "lib/os/thread.h"
#include "lib/util/memory.h"

enum
{
  PREFETCH_AHEAD = 32,
  LEAST_SHARED_STACKS = 1 << 16, /* with fewer, a second thread does not pay */
  N_PIECES = 16,                 /* of a shared walk, whose parts differ much in their cost */
};

/* What both threads of the walk share. */
struct FlatCosts
{
  Worker *orderer; /* or NULL */
  atomic_uint n_pieces_taken;
  const Catalog *catalog;
  const BlockArray *stacks;
  const uint64_t *weights;
  uint32_t n_stacks;
  StackId *order; /* the stack at each place of the walk */
  uint32_t *ends; /* for each stack, the place after the last one below it */

  /* The functions of each frame: copied, since a frame may be named anew meanwhile. */
  uint32_t *starts; /* by frame, and one more */
  GArray *functions;
  uint32_t n_functions;
};

/* An outermost call that the walk is within. */
typedef struct
{
  FunctionId function;
  uint32_t end; /* the place after the last stack below it */
} OpenCall;

/* A function's total is the weight that the walk meets within its outermost calls. */
typedef struct
{
  FlatCosts *map;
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

static void
list_functions (FlatCosts *self)
{
  const uint32_t n_frames = catalog_get_n_frames (self->catalog);
  uint32_t length = 0;

  self->starts = memory_new_array ((size_t) n_frames + 1, sizeof (uint32_t));
  self->functions = g_array_sized_new (FALSE, FALSE, sizeof (FunctionId), n_frames);
  for (FrameId frame = 0; frame < n_frames; frame++)
    {
      const Naming *naming = catalog_get_naming (self->catalog, frame);

      self->starts[frame] = length;
      if (length + naming->n_locations > self->functions->len)
        g_array_set_size (self->functions, length + naming->n_locations + (n_frames - frame));
      for (uint32_t i = 0; i < naming->n_locations; i++)
        g_array_index (self->functions, FunctionId, length++) = naming->locations[i].function;
    }
  self->starts[n_frames] = length;
  self->n_functions = catalog_get_n_functions (self->catalog);
}

static void
order_stacks (gpointer data)
{
  FlatCosts *self = data;
  const uint32_t n_stacks = self->n_stacks;
  StackId *order = self->order = memory_new_array (n_stacks, sizeof *order);
  uint32_t *ends = self->ends = memory_new_table (n_stacks, sizeof *ends);

  /* At first `ends` counts the stacks below. Then it holds the next free place among them. */
  for (StackId id = n_stacks - 1; id > STACK_ROOT; id--)
    ends[block_array_at (self->stacks, StackNode, id)->parent] += ends[id] + 1;

  ends[STACK_ROOT] = 1;
  for (StackId id = 1; id < n_stacks; id++)
    {
      const StackId parent = block_array_at (self->stacks, StackNode, id)->parent;
      const uint32_t place = ends[parent];

      ends[parent] += ends[id] + 1;
      ends[id] = place + 1;
      order[place] = id;
    }
}

static inline void
open_call (Walk *self, FunctionId function, uint32_t end)
{
  const bool is_outermost = !self->is_open[function];

  /* No branch, since recursion cannot be predicted. */
  self->is_open[function] = true;
  self->costs[function].total -= self->met & -(uint64_t) is_outermost;
  self->calls[self->n_calls] = (OpenCall){ function, end };
  self->n_calls += is_outermost;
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

/* Returns the innermost function. */
static inline FunctionId
enter (Walk *self, StackId stack)
{
  const FlatCosts *map = self->map;
  const FrameId frame = block_array_at (map->stacks, StackNode, stack)->frame;
  FunctionId function = FUNCTION_ID_EVERYTHING;

  for (uint32_t i = map->starts[frame]; i < map->starts[frame + 1]; i++)
    {
      function = g_array_index (map->functions, FunctionId, i);
      open_call (self, function, map->ends[stack]);
    }
  return function;
}

static void
enter_callers (Walk *self, StackId stack)
{
  g_autoptr (GArray) callers = g_array_new (FALSE, FALSE, sizeof (StackId));

  while ((stack = block_array_at (self->map->stacks, StackNode, stack)->parent) != STACK_ROOT)
    g_array_append_val (callers, stack);
  for (guint i = callers->len; i-- > 0;)
    enter (self, g_array_index (callers, StackId, i));
}

static void
walk_places (Walk *self, uint32_t first, uint32_t end)
{
  const FlatCosts *map = self->map;

  if (first < end)
    enter_callers (self, map->order[first]);

  Walk walk = *self; /* in registers */

  for (uint32_t place = first; place < end; place++)
    {
      const StackId stack = map->order[place];
      const StackId far = map->order[place + MIN (PREFETCH_AHEAD, end - 1 - place)];
      const StackId near = map->order[place + MIN (PREFETCH_AHEAD / 2, end - 1 - place)];

      __builtin_prefetch (block_array_at (map->stacks, StackNode, far));
      __builtin_prefetch (&map->ends[far]);
      __builtin_prefetch (&map->weights[far]);
      __builtin_prefetch (&map->starts[block_array_at (map->stacks, StackNode, near)->frame]);
      close_calls (&walk, place);
      walk.costs[enter (&walk, stack)].self += map->weights[stack];
      walk.met += map->weights[stack];
    }
  close_calls (&walk, map->n_stacks);
  *self = walk;
}

/* Fills in a walk that has only its `map` set. It takes pieces until the two threads have taken them all. */
static void
walk_pieces (gpointer data)
{
  Walk *self = data;
  FlatCosts *map = self->map;
  const uint64_t n_places = map->n_stacks - 1;
  const uint32_t n_pieces = map->n_stacks >= LEAST_SHARED_STACKS ? N_PIECES : 1;
  g_autofree bool *is_open = g_new0 (bool, map->n_functions);
  g_autofree OpenCall *calls = g_new (OpenCall, (size_t) map->n_functions + 1);

  *self = (Walk){
    .map = map, .costs = g_new0 (FunctionCost, map->n_functions), .is_open = is_open, .calls = calls
  };
  for (uint32_t piece; (piece = map->n_pieces_taken++) < n_pieces;)
    walk_places (self, 1 + (uint32_t) (n_places * piece / n_pieces),
                 1 + (uint32_t) (n_places * (piece + 1) / n_pieces));
  self->costs[FUNCTION_ID_EVERYTHING].total = self->met;
}

/* For a small profile, runs `func` itself and returns NULL. */
static Worker *
start_beside (const FlatCosts *self, WorkerFunc func, gpointer data)
{
  if (self->n_stacks >= LEAST_SHARED_STACKS)
    return worker_start_or_run ("stashprof-costs", func, data);
  func (data);
  return NULL;
}

FlatCosts *
flat_costs_begin (const Recording *recording, uint32_t n_stacks)
{
  FlatCosts *self = g_new0 (FlatCosts, 1);

  self->catalog = recording_get_catalog (recording);
  self->stacks = stack_stash_get_nodes (recording_get_stash (recording));
  self->n_stacks = n_stacks;
  self->orderer = start_beside (self, order_stacks, self);
  return self;
}

FunctionCost *
flat_costs_finish (FlatCosts *self, const uint64_t *weights, uint32_t *n_functions)
{
  Walk first = { .map = self };
  Walk second = { .map = self };

  self->weights = weights;
  list_functions (self);
  worker_join (self->orderer);

  Worker *worker = start_beside (self, walk_pieces, &second);

  walk_pieces (&first);
  worker_join (worker);
  for (FunctionId function = 0; function < self->n_functions; function++)
    {
      first.costs[function].self += second.costs[function].self;
      first.costs[function].total += second.costs[function].total;
    }
  first.costs[FUNCTION_ID_EVERYTHING].self += weights[STACK_ROOT];
  first.costs[FUNCTION_ID_EVERYTHING].total += weights[STACK_ROOT];

  *n_functions = self->n_functions;
  g_free (second.costs);
  g_free (self->order);
  g_free (self->ends);
  g_free (self->starts);
  g_array_unref (self->functions);
  g_free (self);
  return first.costs;
}

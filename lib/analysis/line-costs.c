#include "lib/analysis/line-costs.h"

#include "lib/analysis/tree-order.h"

typedef struct
{
  const Naming *naming;      /* read once, because another thread may symbolize the frame again */
  const Location *innermost; /* the innermost location that no transform hides, or NULL */
  uint64_t self;
  uint64_t reach; /* the weight through it, with recursion counted each time */
  bool is_in_file;
} FrameCost;

typedef struct
{
  const Profile *profile;
  const BlockArray *nodes;
  uint32_t n_stacks;
  uint64_t *totals; /* of each stack */
  uint32_t n_frames;
  FrameCost *frames;
  LineCosts *costs;
  IdMap line_indices;
} Counting;

static const StackNode *
node_at (const Counting *counting, StackId stack)
{
  return block_array_at (counting->nodes, StackNode, stack);
}

static bool
is_shown (const Counting *counting, const Location *location)
{
  return profile_get_cost (counting->profile, location->function).total > 0;
}

static bool
has_line (const Counting *counting, const Location *location)
{
  return location->file != NULL && location->line > 0 && is_shown (counting, location);
}

static bool
is_in_file (const Counting *counting, const Location *location)
{
  return location->file == counting->costs->file && has_line (counting, location);
}

/* As in the profile, the self weight of a hidden frame goes to its caller. */
static void
weigh_frames (Counting *counting, const uint64_t *weights)
{
  const Catalog *catalog = profile_get_catalog (counting->profile);
  g_autofree uint64_t *selves = g_memdup2 (weights, counting->n_stacks * sizeof *weights);

  for (FrameId id = 0; id < counting->n_frames; id++)
    {
      FrameCost *frame = &counting->frames[id];

      frame->naming = catalog_get_naming (catalog, id);
      for (uint32_t i = 0; i < frame->naming->n_locations; i++)
        if (is_shown (counting, &frame->naming->locations[i]))
          frame->innermost = &frame->naming->locations[i];
    }
  for (StackId stack = counting->n_stacks; stack-- > 1;)
    {
      const StackNode *node = node_at (counting, stack);
      FrameCost *frame = &counting->frames[node->frame];

      counting->totals[node->parent] += counting->totals[stack];
      frame->reach += counting->totals[stack];
      if (frame->innermost != NULL)
        frame->self += selves[stack];
      else
        selves[node->parent] += selves[stack];
    }
}

/* Whether `location` is better than `best` to show first. Self weight decides, but for waits and kernel
 * memory no line has any. Then prefer an absolute source path, which is likely the user's own code, and the
 * greater total. On a tie the later location wins, as it is the inner call. */
static bool
is_better_start (const Counting *counting, const Location *location, const Location *best)
{
  const FunctionCost cost = profile_get_cost (counting->profile, location->function);
  const FunctionCost best_cost = profile_get_cost (counting->profile, best->function);

  if (cost.self > 0 || best_cost.self > 0)
    return cost.self > best_cost.self;
  if (g_path_is_absolute (location->file) != g_path_is_absolute (best->file))
    return g_path_is_absolute (location->file);
  return cost.total >= best_cost.total;
}

/* The heaviest location in the function; for `[Everything]`, a location in the heaviest function. */
static const Location *
find_heaviest_location (const Counting *counting, FunctionId function)
{
  const bool takes_any = function == FUNCTION_ID_EVERYTHING;
  const Location *best = NULL;
  uint64_t best_reach = 0;

  for (const FrameCost *frame = counting->frames; frame < counting->frames + counting->n_frames; frame++)
    for (uint32_t i = 0; i < frame->naming->n_locations && frame->reach > 0; i++)
      {
        const Location *location = &frame->naming->locations[i];

        if ((!takes_any && location->function != function) || !has_line (counting, location))
          continue;
        if (best == NULL ||
            (takes_any ? is_better_start (counting, location, best) : frame->reach > best_reach))
          {
            best = location;
            best_reach = frame->reach;
          }
      }
  return best;
}

static void
list_lines (Counting *counting)
{
  GArray *lines = counting->costs->lines;

  for (FrameCost *frame = counting->frames; frame < counting->frames + counting->n_frames; frame++)
    for (uint32_t i = 0; i < frame->naming->n_locations && frame->reach > 0; i++)
      {
        const Location *location = &frame->naming->locations[i];

        if (!is_in_file (counting, location))
          continue;
        if (id_map_lookup (&counting->line_indices, location->line) == ID_NONE)
          {
            id_map_insert (&counting->line_indices, location->line, lines->len);
            g_array_set_size (lines, lines->len + 1);
          }

        LineCost *cost =
            &g_array_index (lines, LineCost, id_map_lookup (&counting->line_indices, location->line));
        cost->line = location->line;
        cost->is_in_function |= location->function == counting->costs->function;
        cost->self += location == frame->innermost ? frame->self : 0;
        frame->is_in_file = true;
      }
}

/* Adds the stack's total to its lines, unless an enclosing call already did. `counted_ends` holds, for each
 * line, the `end` of the last TreeStep that was counted. */
static void
count_call (Counting *counting, StackId stack, uint32_t step, uint32_t end, uint32_t *counted_ends)
{
  const Naming *naming = counting->frames[node_at (counting, stack)->frame].naming;

  for (uint32_t i = 0; i < naming->n_locations; i++)
    {
      const uint32_t index = id_map_lookup (&counting->line_indices, naming->locations[i].line);

      if (!is_in_file (counting, &naming->locations[i]) || step < counted_ends[index])
        continue;
      counted_ends[index] = end;
      g_array_index (counting->costs->lines, LineCost, index).total += counting->totals[stack];
    }
}

static void
total_lines (Counting *counting)
{
  g_autoptr (GArray) calls = g_array_new (false, false, sizeof (StackId));
  g_autoptr (GArray) parents = g_array_new (false, false, sizeof (uint32_t));
  g_autofree uint32_t *nearest_calls = g_new (uint32_t, counting->n_stacks);
  g_autofree uint32_t *counted_ends = g_new0 (uint32_t, counting->costs->lines->len);

  nearest_calls[STACK_ROOT] = ID_NONE;
  for (StackId stack = 1; stack < counting->n_stacks; stack++)
    {
      const StackNode *node = node_at (counting, stack);

      nearest_calls[stack] = nearest_calls[node->parent];
      if (counting->totals[stack] == 0 || !counting->frames[node->frame].is_in_file)
        continue;
      g_array_append_val (parents, nearest_calls[stack]);
      nearest_calls[stack] = calls->len;
      g_array_append_val (calls, stack);
    }

  g_autofree TreeStep *steps = tree_order (parents);

  for (uint32_t i = 0; i < calls->len; i++)
    count_call (counting, g_array_index (calls, StackId, steps[i].node), i, steps[i].end, counted_ends);
}

static int
compare_lines (gconstpointer a, gconstpointer b)
{
  const uint32_t first = ((const LineCost *) a)->line;
  const uint32_t second = ((const LineCost *) b)->line;

  return (first > second) - (first < second);
}

static void
find_hottest (LineCosts *self)
{
  uint64_t hottest_total = 0;

  for (guint i = 0; i < self->lines->len; i++)
    {
      const LineCost *cost = &g_array_index (self->lines, LineCost, i);

      self->greatest_total = MAX (self->greatest_total, cost->total);
      if (cost->is_in_function && cost->total > hottest_total)
        {
          hottest_total = cost->total;
          self->hottest_line = cost->line;
        }
    }
}

LineCosts *
line_costs_new (const Profile *profile, FunctionId function)
{
  LineCosts *self = g_new0 (LineCosts, 1);
  uint32_t n_stacks;
  const uint64_t *weights = profile_get_stack_weights (profile, &n_stacks);
  const uint32_t n_frames = catalog_get_n_frames (profile_get_catalog (profile));
  g_autofree uint64_t *totals = g_memdup2 (weights, n_stacks * sizeof *weights);
  g_autofree FrameCost *frames = g_new0 (FrameCost, n_frames);
  Counting counting = {
    .profile = profile,
    .nodes = stack_stash_get_nodes (recording_get_stash (profile_get_recording (profile))),
    .n_stacks = n_stacks,
    .totals = totals,
    .n_frames = n_frames,
    .frames = frames,
    .costs = self,
  };

  self->function = function;
  self->lines = g_array_new (false, true, sizeof (LineCost));
  weigh_frames (&counting, weights);

  const Location *location = find_heaviest_location (&counting, function);
  if (location == NULL)
    return self;
  self->function = location->function;
  self->file = location->file;
  list_lines (&counting);
  total_lines (&counting);
  id_map_clear (&counting.line_indices);
  g_array_sort (self->lines, compare_lines);
  find_hottest (self);
  return self;
}

void
line_costs_free (LineCosts *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->lines);
  g_free (self);
}

const LineCost *
line_costs_find (const LineCosts *self, uint32_t line)
{
  const LineCost wanted = { .line = line };
  guint index;

  if (!g_array_binary_search (self->lines, &wanted, compare_lines, &index))
    return NULL;
  return &g_array_index (self->lines, LineCost, index);
}

const LineCost *
line_costs_step (const LineCosts *self, uint32_t line, bool forwards)
{
  for (guint i = 0; i < self->lines->len; i++)
    {
      const LineCost *cost = &g_array_index (self->lines, LineCost, forwards ? i : self->lines->len - 1 - i);

      if (forwards ? cost->line > line : cost->line < line)
        return cost;
    }
  return NULL;
}

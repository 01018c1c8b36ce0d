#include "lib/analysis/quality/stack-faults.h"

#include <string.h>

#include "lib/util/memory.h"

enum
{
  PREFETCH_AHEAD = 32,
};

/* The frames that stand in for a whole stack. They are known by name, so that they count in exports too. */
static const struct
{
  const char *name;
  Lack lack;
} stand_ins[] = {
  { "[unknown stack]", LACK_REFUSED },
  { "[already waiting]", LACK_UNSEEN },
  { "[short waits]", LACK_TOO_SHORT },
  { "[short calls]", LACK_TOO_SHORT },
  { "[guest]", LACK_GUEST },
  { "[hypervisor]", LACK_GUEST },
  { UNSAMPLED_BRIEF, LACK_BRIEF },
  { UNSAMPLED_KERNEL, LACK_KERNEL },
  { UNSAMPLED_REFUSED, LACK_PRIVILEGED },
  { UNSAMPLED_LOST, LACK_OVERFLOW },
};

typedef struct
{
  StackFaults *faults;
  Recording *recording;
  const Catalog *catalog;
  const BlockArray *nodes;
  uint32_t n_stacks;
  const uint64_t *own; /* by stack */
  uint64_t *sums;      /* the same: room for one pass */
  bool was_unwound;    /* by us, so that a stack of one frame is known to be whole */
  double lone_names;   /* the weight of stacks that are one frame which came by name */
  bool has_callers;
  bool has_return_addresses;
  Generator *generators; /* by module; NULL until needed */
} Tally;

typedef struct
{
  uint64_t own;
  uint64_t callees;
} UnnamedWeights;

/* That of the code itself, not of what was inlined there. NULL for a nameless process. */
static const Function *
get_function (const Tally *self, FrameId frame)
{
  const Naming *naming = catalog_get_naming (self->catalog, frame);

  return naming->n_locations > 0 ? catalog_get_function (self->catalog, naming->locations[0].function) : NULL;
}

static ModuleId
get_module (const Tally *self, FrameId frame)
{
  const ModuleId module = catalog_get_frame (self->catalog, frame)->module;
  const Function *function = module == ID_NONE ? get_function (self, frame) : NULL;

  return function != NULL ? function->module : module;
}

/* Until they are ranked, `blames` has one for no module, then one for each module. */
static Blame *
find_blame (const Tally *self, GArray *blames, FrameId frame)
{
  const Naming *naming = catalog_get_naming (self->catalog, frame);
  const ModuleId module = get_module (self, frame);
  const uint32_t index = module != ID_NONE ? module + 1 : 0;

  if (index >= blames->len)
    g_array_set_size (blames, index + 1);

  Blame *blame = &g_array_index (blames, Blame, index);

  blame->module = module != ID_NONE ? catalog_get_module (self->catalog, module) : NULL;
  blame->quality = MAX (blame->quality, naming->quality);
  blame->has_offsets |= catalog_get_frame (self->catalog, frame)->type != FRAME_NAME;
  return blame;
}

/* Where stacks start */

/* For a stack that is just this frame. */
static void
weigh_lone_frame (Tally *self, FrameId frame, double weight)
{
  const Frame *lone = catalog_get_frame (self->catalog, frame);

  if (lone->type != FRAME_NAME)
    {
      if (!self->was_unwound && lone->module != ID_NONE)
        self->faults->stackless[LACK_CALLERS] += weight;
      return;
    }

  const Function *function = get_function (self, frame);

  if (function == NULL)
    return;
  for (size_t i = 0; i < G_N_ELEMENTS (stand_ins) && function->name[0] == '['; i++)
    if (g_str_equal (function->name, stand_ins[i].name))
      self->faults->stackless[stand_ins[i].lack] += weight;
  if (!self->was_unwound && function->module != ID_NONE)
    self->lone_names += weight;
}

/* For the outermost frame of code, under a base that ends so. */
static void
weigh_outermost (Tally *self, StackId stack, FrameId frame, StackEnd end)
{
  const double total = (double) self->sums[stack];

  self->has_callers |= self->sums[stack] > self->own[stack];
  self->has_return_addresses |= catalog_get_frame (self->catalog, frame)->type == FRAME_RETURN;
  if (end != STACK_WHOLE)
    self->faults->cut[end] += total;
  else if (self->own[stack] > 0)
    weigh_lone_frame (self, frame, (double) self->own[stack]);
  if (end == STACK_CUT_BROKEN)
    find_blame (self, self->faults->dead_ends, frame)->weight += total;
}

/* A base is a process, or a cut under one. Gives its StackEnd plus one, and 0 for any other stack. */
static uint8_t *
find_bases (const Tally *self)
{
  uint8_t *bases = g_new0 (uint8_t, self->n_stacks);

  for (StackId stack = STACK_ROOT + 1; stack < self->n_stacks; stack++)
    {
      const StackNode node = *block_array_at (self->nodes, StackNode, stack);

      if (node.parent == STACK_ROOT)
        bases[stack] = STACK_WHOLE + 1;
      else if (bases[node.parent] == STACK_WHOLE + 1)
        {
          const StackEnd end = frame_get_stack_end (catalog_get_frame (self->catalog, node.frame));

          bases[stack] = end != STACK_WHOLE ? end + 1 : 0;
        }
    }
  return bases;
}

static StackNode
get_node_backwards (const Tally *self, StackId stack)
{
  const StackNode *ahead = block_array_at (self->nodes, StackNode, stack - MIN (stack - 1, PREFETCH_AHEAD));

  __builtin_prefetch (&self->sums[ahead->parent]);
  return *block_array_at (self->nodes, StackNode, stack);
}

static void
weigh_starts (Tally *self)
{
  g_autofree uint8_t *bases = find_bases (self);

  memcpy (self->sums, self->own, self->n_stacks * sizeof *self->own);
  for (StackId stack = self->n_stacks; stack-- > STACK_ROOT + 1;)
    if (self->sums[stack] > 0)
      {
        const StackNode node = get_node_backwards (self, stack);

        self->sums[node.parent] += self->sums[stack];
        if (bases[stack] != 0)
          self->faults->stackless[bases[stack] == STACK_CUT_BEHIND + 1 ? LACK_BEHIND : LACK_FRAMES] +=
              (double) self->own[stack];
        else if (bases[node.parent] != 0)
          weigh_outermost (self, stack, node.frame, bases[node.parent] - 1);
      }

  /* Some tools leave out a thread's entry point, so one name may be a whole stack, unless all are like it.
   * Those that record addresses leave out nothing. */
  if (!self->has_callers || self->has_return_addresses)
    self->faults->stackless[LACK_CALLERS] += self->lone_names;
}

/* Names */

/* Each stack counts once, for its innermost unnamed frame. */
static void
weigh_unnamed (Tally *self)
{
  const uint32_t n_frames = catalog_get_n_frames (self->catalog);
  g_autofree bool *is_unnamed = g_new (bool, n_frames);
  g_autofree UnnamedWeights *weights = memory_new_table (n_frames, sizeof *weights);

  for (FrameId frame = 0; frame < n_frames; frame++)
    {
      const Function *function = get_function (self, frame);

      is_unnamed[frame] = function != NULL && function->flags & FUNCTION_UNNAMED;
    }

  memcpy (self->sums, self->own, self->n_stacks * sizeof *self->own);
  for (StackId stack = self->n_stacks; stack-- > STACK_ROOT + 1;)
    if (self->sums[stack] > 0)
      {
        const StackNode node = get_node_backwards (self, stack);

        if (!is_unnamed[node.frame])
          {
            self->sums[node.parent] += self->sums[stack];
            continue;
          }
        weights[node.frame].own += self->own[stack];
        weights[node.frame].callees += self->sums[stack] - self->own[stack];
      }

  for (FrameId frame = 0; frame < n_frames; frame++)
    if (is_unnamed[frame] && (weights[frame].own > 0 || weights[frame].callees > 0))
      {
        Blame *blame = find_blame (self, self->faults->unnamed_modules, frame);

        blame->weight += (double) weights[frame].own;
        blame->callee_weight += (double) weights[frame].callees;
        self->faults->unnamed += (double) weights[frame].own;
      }
}

/* Blame */

static double
get_reach (const Blame *blame)
{
  return blame->weight + blame->callee_weight;
}

static void
group_by_runtime (Tally *self, GArray *blames)
{
  g_autoptr (GHashTable) groups = g_hash_table_new (NULL, NULL);

  if (self->generators == NULL)
    self->generators =
        generators_find (self->recording, catalog_get_n_modules (self->catalog), self->n_stacks);
  for (guint i = 1; i < blames->len; i++)
    {
      Blame *blame = &g_array_index (blames, Blame, i);

      if (!module_is_generated (blame->module))
        continue;
      blame->generator = self->generators[i - 1];

      /* The heavier of the two speaks for both. */
      Blame *other = g_hash_table_lookup (groups, blame->generator.runtime);
      Blame *kept = other != NULL && get_reach (other) >= get_reach (blame) ? other : blame;
      Blame *dropped = kept == blame ? other : blame;

      g_hash_table_insert (groups, (gpointer) blame->generator.runtime, kept);
      if (dropped == NULL)
        continue;
      kept->weight += dropped->weight;
      kept->callee_weight += dropped->callee_weight;
      *dropped = (Blame){ 0 };
    }
}

static int
compare_blames (gconstpointer a, gconstpointer b)
{
  return (get_reach (a) < get_reach (b)) - (get_reach (a) > get_reach (b));
}

static void
rank_blames (Tally *self, GArray *blames, double least_weight)
{
  double generated = 0;
  guint n_kept = 0;

  for (guint i = 0; i < blames->len; i++)
    if (module_is_generated (g_array_index (blames, Blame, i).module))
      generated += get_reach (&g_array_index (blames, Blame, i));
  if (generated > 0 && generated >= least_weight)
    group_by_runtime (self, blames);
  g_array_sort (blames, compare_blames);
  while (n_kept < blames->len && get_reach (&g_array_index (blames, Blame, n_kept)) > 0 &&
         get_reach (&g_array_index (blames, Blame, n_kept)) >= least_weight)
    n_kept++;
  g_array_set_size (blames, n_kept);
}

StackFaults *
stack_faults_new (const Profile *profile, double least_weight)
{
  StackFaults *self = g_new0 (StackFaults, 1);
  Recording *recording = profile_get_recording (profile);
  Tally tally = {
    .faults = self,
    .recording = recording,
    .catalog = profile_get_catalog (profile),
    .nodes = stack_stash_get_nodes (recording_get_stash (recording)),
    .was_unwound = recording_find_fact (recording, FACT_STACK_BYTES) != NULL,
  };

  self->dead_ends = g_array_new (FALSE, TRUE, sizeof (Blame));
  self->unnamed_modules = g_array_new (FALSE, TRUE, sizeof (Blame));
  tally.own = profile_get_stack_weights (profile, &tally.n_stacks);
  tally.sums = memory_new_array (tally.n_stacks, sizeof *tally.sums);
  weigh_starts (&tally);
  weigh_unnamed (&tally);
  g_free (tally.sums);
  rank_blames (&tally, self->dead_ends, least_weight);
  rank_blames (&tally, self->unnamed_modules, least_weight);
  g_free (tally.generators);
  return self;
}

void
stack_faults_free (StackFaults *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->dead_ends);
  g_array_unref (self->unnamed_modules);
  g_free (self);
}

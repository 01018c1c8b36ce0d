#include "analysis/trust.h"

#include <string.h>

#include "analysis/remedies.h"
#include "analysis/share.h"
#include "base/memory.h"

enum
{
  MAX_BLAMED_MODULES = 5,
  PREFETCH_AHEAD = 32,
};

/* Less than this is not worth a line of advice. */
#define LEAST_PERCENT 0.1

/* Weights are summed over frames, so that deep stacks could overflow an integer. */
typedef struct
{
  double weight;   /* of the stacks that have the frame, once for each time that they have it */
  double dead_end; /* of the broken stacks whose outermost frame it is */
} FrameWeights;

typedef void (*ExplainFunc) (Doubt *self, const Recording *recording, const Blame *blame);

typedef struct
{
  const Catalog *catalog;
  double cut_weights[N_STACK_ENDS];
  double code_weight;
  double unnamed_weight;
  GArray *dead_ends; /* of Blame: for no module, for all anonymous ones, then for each module */
  GArray *unnamed;   /* the same */
} Tally;

enum
{
  BLAME_NO_MODULE,
  BLAME_ANONYMOUS,
  BLAME_FIRST_MODULE,
};

static void
doubt_clear (gpointer data)
{
  Doubt *doubt = data;

  g_free (doubt->module);
  g_free (doubt->cause);
  g_free (doubt->remedy);
}

static FrameId
find_broken_frame (const Catalog *catalog, uint32_t n_frames)
{
  for (FrameId id = 0; id < n_frames; id++)
    {
      const Frame *frame = catalog_get_frame (catalog, id);

      if (frame->type == FRAME_CUT && frame->value == STACK_CUT_BROKEN)
        return id;
    }
  return ID_NONE;
}

/* The caller frees the array of `n_frames`. */
static FrameWeights *
weigh_frames (const Profile *profile, uint32_t n_frames)
{
  const BlockArray *nodes = stack_stash_get_nodes (recording_get_stash (profile_get_recording (profile)));
  const FrameId broken = find_broken_frame (profile_get_catalog (profile), n_frames);
  uint32_t n_stacks;
  const uint64_t *own = profile_get_stack_weights (profile, &n_stacks);
  g_autofree uint64_t *totals =
      memcpy (memory_new_array (n_stacks, sizeof *own), own, n_stacks * sizeof *own);
  FrameWeights *frames = memory_new_table (n_frames, sizeof *frames);

  for (StackId stack = n_stacks; stack-- > STACK_ROOT + 1;)
    if (totals[stack] > 0)
      {
        const StackNode node = *block_array_at (nodes, StackNode, stack);
        const StackNode ahead = *block_array_at (nodes, StackNode, stack - MIN (stack - 1, PREFETCH_AHEAD));

        __builtin_prefetch (&totals[ahead.parent]);
        __builtin_prefetch (&frames[ahead.frame]);
        totals[node.parent] += totals[stack];
        frames[node.frame].weight += (double) totals[stack];
        if (node.frame == broken)
          frames[broken].dead_end += (double) own[stack];
        else if (broken != ID_NONE && node.parent != STACK_ROOT &&
                 block_array_at (nodes, StackNode, node.parent)->frame == broken)
          frames[node.frame].dead_end += (double) totals[stack];
      }
  return frames;
}

static void
blame_module (GArray *blames, const Catalog *catalog, ModuleId id, const Naming *naming, double weight)
{
  const Module *module = id != ID_NONE ? catalog_get_module (catalog, id) : NULL;
  uint32_t index = BLAME_FIRST_MODULE + id;

  if (module == NULL)
    index = BLAME_NO_MODULE;
  else if (module->type == BINARY_ANONYMOUS)
    index = BLAME_ANONYMOUS;
  if (index >= blames->len)
    g_array_set_size (blames, index + 1);

  Blame *blame = &g_array_index (blames, Blame, index);

  blame->module = module;
  blame->quality = MAX (blame->quality, naming->quality);
  blame->has_offsets |=
      naming->frame == ID_NONE || catalog_get_frame (catalog, naming->frame)->type != FRAME_NAME;
  blame->weight += weight;
}

static void
tally_frame (Tally *self, FrameId id, const FrameWeights *weights)
{
  const Frame *frame = catalog_get_frame (self->catalog, id);
  const Naming *naming = catalog_get_naming (self->catalog, id);

  if (frame->type == FRAME_PROCESS || naming->n_locations == 0)
    return;

  const Function *function = catalog_get_function (self->catalog, naming->locations[0].function);
  const ModuleId module = frame->module != ID_NONE ? frame->module : function->module;

  if (weights->dead_end > 0)
    blame_module (self->dead_ends, self->catalog, module, naming, weights->dead_end);
  if (frame->type == FRAME_CUT)
    {
      self->cut_weights[frame->value < N_STACK_ENDS ? frame->value : STACK_CUT_DEPTH] += weights->weight;
      return;
    }
  self->code_weight += weights->weight;
  if (function->flags & FUNCTION_UNNAMED)
    {
      self->unnamed_weight += weights->weight;
      blame_module (self->unnamed, self->catalog, module, naming, weights->weight);
    }
}

static Doubt *
add_doubt (Trust *self, DoubtType type, double percent)
{
  const Doubt doubt = { .type = type, .percent = percent };

  g_array_append_val (self->doubts, doubt);
  return &g_array_index (self->doubts, Doubt, self->doubts->len - 1);
}

static void
doubt_losses (Trust *self, const Recording *recording)
{
  Loss sums[N_LOSS_REASONS];
  double n_taken = 0;

  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    n_taken += (double) samples_get_count (recording_get_samples (recording, kind));
  for (LossReason reason = 0; reason < N_LOSS_REASONS; reason++)
    {
      sums[reason] = recording_sum_losses (recording, reason);
      sums[reason].reason = reason;
      n_taken += (double) sums[reason].n_samples;
    }
  for (LossReason reason = 0; reason < N_LOSS_REASONS; reason++)
    if (sums[reason].count > 0)
      {
        const double percent = share_get_percent ((double) sums[reason].n_samples, n_taken);

        self->lost_percent += percent;
        doubt_explain_loss (add_doubt (self, DOUBT_LOST, percent), recording, &sums[reason]);
      }
}

static int
compare_blames (gconstpointer a, gconstpointer b)
{
  const Blame *first = a;
  const Blame *second = b;

  return (first->weight < second->weight) - (first->weight > second->weight);
}

static void
doubt_modules (Trust *self, const Recording *recording, DoubtType type, GArray *blames, double whole)
{
  const ExplainFunc explain = type == DOUBT_BROKEN ? doubt_explain_dead_end : doubt_explain_unnamed;

  g_array_sort (blames, compare_blames);
  for (uint32_t i = 0; i < MIN (blames->len, MAX_BLAMED_MODULES); i++)
    {
      const Blame *blame = &g_array_index (blames, Blame, i);
      const double percent = share_get_percent (blame->weight, whole);

      if (percent < LEAST_PERCENT)
        break;

      Doubt *doubt = add_doubt (self, type, percent);

      doubt->module = blame->module != NULL ? g_strdup (blame->module->name) : NULL;
      explain (doubt, recording, blame);
    }
}

static void
doubt_stacks (Trust *self, const Profile *profile)
{
  g_autoptr (GArray) dead_ends = g_array_new (FALSE, TRUE, sizeof (Blame));
  g_autoptr (GArray) unnamed = g_array_new (FALSE, TRUE, sizeof (Blame));
  Tally tally = { .catalog = profile_get_catalog (profile), .dead_ends = dead_ends, .unnamed = unnamed };
  const Recording *recording = profile_get_recording (profile);
  const double total = (double) profile_get_total (profile);
  const uint32_t n_frames = catalog_get_n_frames (tally.catalog);
  g_autofree FrameWeights *weights = weigh_frames (profile, n_frames);

  for (FrameId frame = 0; frame < n_frames; frame++)
    if (weights[frame].weight > 0)
      tally_frame (&tally, frame, &weights[frame]);

  for (StackEnd end = STACK_WHOLE + 1; end < N_STACK_ENDS; end++)
    {
      const double percent = share_get_percent (tally.cut_weights[end], total);

      self->broken_percent += percent;
      if (end != STACK_CUT_BROKEN && percent >= LEAST_PERCENT)
        doubt_explain_cut (add_doubt (self, DOUBT_BROKEN, percent), recording, end);
    }
  doubt_modules (self, recording, DOUBT_BROKEN, dead_ends, total);
  self->unnamed_percent = share_get_percent (tally.unnamed_weight, tally.code_weight);
  doubt_modules (self, recording, DOUBT_UNNAMED, unnamed, tally.code_weight);
}

static int
compare_doubts (gconstpointer a, gconstpointer b)
{
  const Doubt *first = a;
  const Doubt *second = b;

  if (first->type != second->type)
    return first->type < second->type ? -1 : 1;
  return (first->percent < second->percent) - (first->percent > second->percent);
}

Trust *
trust_new (const Profile *profile)
{
  Trust *self = g_new0 (Trust, 1);

  self->doubts = g_array_new (FALSE, FALSE, sizeof (Doubt));
  g_array_set_clear_func (self->doubts, doubt_clear);
  doubt_losses (self, profile_get_recording (profile));
  doubt_stacks (self, profile);
  g_array_sort (self->doubts, compare_doubts);
  return self;
}

void
trust_free (Trust *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->doubts);
  g_free (self);
}

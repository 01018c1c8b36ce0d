#include "analysis/comparison.h"

#include <math.h>

#include "analysis/forest.h"
#include "analysis/pairing.h"
#include "analysis/sieve.h"
#include "base/error.h"
#include "base/text.h"

enum
{
  LEAST_PERIOD_NS = 10000, /* no kernel samples faster; a smaller divisor is chance */
};

/* A call path of either profile. Path 0 is the root, and parents come before their children. */
typedef struct
{
  uint32_t pair;
  Tally tally;
} Path;

struct Comparison
{
  Profile *profiles[N_SIDES];
  Pairing pairing;
  GArray *paths;      /* of Path */
  GArray *parents;    /* of uint32_t, for each path */
  IdMap path_indices; /* by parent and pair */
  Baseline baseline;
  size_t n_judged_paths;
  GArray *functions; /* of ComparedFunction */
  size_t n_changed;
};

static Path *
path_at (const Comparison *self, uint32_t path)
{
  return &g_array_index (self->paths, Path, path);
}

/* A file without times may sum the samples of each stack, as pprof does. Their period then divides
 * every sum. 0 if the weights show none. */
static uint64_t
find_period (const Samples *samples, size_t length)
{
  const KindInfo *kind = samples_get_kind (samples);
  uint64_t period = 0;

  if (kind->flags & KIND_HAS_TIME || strcmp (kind->unit, UNIT_NANOSECONDS) != 0)
    return 0;
  for (size_t i = 0; i < length && period != 1; i++)
    for (uint64_t other = samples_get (samples, i).weight; other != 0;)
      {
        const uint64_t rest = period % other;

        period = other;
        other = rest;
      }
  return period / kind->scale >= LEAST_PERIOD_NS ? period : 0;
}

/* The sum of the squared weights of the selected events that end in each node. Those that one sample sums
 * are taken to weigh alike. */
static double *
sum_squares (const Profile *profile, CallTree *tree)
{
  const Recording *recording = profile_get_recording (profile);
  const Samples *samples = recording_get_samples (recording, profile_get_kind_id (profile));
  const uint64_t period = find_period (samples, samples_get_length (samples));
  const uint32_t n_nodes = profile_get_n_nodes (profile);
  g_autoptr (Sieve) sieve = sieve_new (recording, profile_get_selection (profile));
  double *squares = g_new0 (double, n_nodes);

  sieve_add_leaves (sieve);
  sieve_use_tree (sieve, tree);
  for (Pick pick; sieve_next (sieve, &pick);)
    if (pick.node < n_nodes)
      squares[pick.node] +=
          (double) pick.sample.weight *
          (period > 0 ? (double) period : (double) pick.sample.weight / (double) MAX (pick.count, 1));
  return squares;
}

/* Keeps the profile of one side. For weighted samples it is made anew, since only the owner of a tree
 * may ask which node a sample ends in, and the squares of its nodes are returned. */
static double *
take_profile (Comparison *self, Side side, Profile *profile)
{
  g_autoptr (CallTree) tree = NULL;

  if (!(profile_get_kind (profile)->flags & KIND_HAS_WEIGHT) ||
      kind_weighs_samples (profile_get_kind (profile)))
    {
      self->profiles[side] = profile_ref (profile);
      return NULL;
    }
  self->profiles[side] =
      profile_new_with_tree (profile_get_recording (profile), profile_get_selection (profile), &tree);
  return sum_squares (self->profiles[side], tree);
}

static uint32_t
intern_path (Comparison *self, uint32_t parent, uint32_t pair)
{
  const uint32_t known = id_map_lookup (&self->path_indices, id_pair (parent, pair));
  const Path path = { .pair = pair };

  if (known != ID_NONE)
    return known;
  id_map_insert (&self->path_indices, id_pair (parent, pair), self->paths->len);
  g_array_append_val (self->paths, path);
  g_array_append_val (self->parents, parent);
  return self->paths->len - 1;
}

/* Gives each path its self weight. */
static void
add_paths (Comparison *self, Side side, const double *squares)
{
  const Profile *profile = self->profiles[side];
  const uint32_t n_nodes = profile_get_n_nodes (profile);
  const double scale = MAX (profile_get_kind (profile)->scale, 1);
  g_autofree uint32_t *paths = g_new (uint32_t, n_nodes);

  for (NodeId id = 0; id < n_nodes; id++)
    {
      if (profile_get_node_total (profile, id) == 0)
        continue;

      const CallNode *node = call_tree_get_node (profile_get_tree (profile), id);
      const double weight = (double) profile_get_node_self (profile, id);

      paths[id] = intern_path (self, id == NODE_ROOT ? ID_NONE : paths[node->parent],
                               id_map_lookup (&self->pairing.indices[side], node->function));

      Tally *tally = &path_at (self, paths[id])->tally;
      tally->weights[side] += weight / scale;
      tally->squares[side] += squares != NULL ? squares[id] / pow (scale, 2) : weight / scale;
    }
}

typedef struct
{
  const Comparison *comparison;
  uint32_t *depths; /* how often each pair is on the stack of the walk */
  Tally *totals;
} Totalling;

static void
enter_path (uint32_t index, gpointer data)
{
  const Totalling *totalling = data;
  const Path *path = path_at (totalling->comparison, index);

  if (totalling->depths[path->pair]++ == 0)
    tally_add (&totalling->totals[path->pair], &path->tally);
}

static void
leave_path (uint32_t index, gpointer data)
{
  const Totalling *totalling = data;

  totalling->depths[path_at (totalling->comparison, index)->pair]--;
}

/* Turns the self weight of each path into its total, and sums both for each pair. */
static void
sum_paths (Comparison *self, Tally *selves, Tally *totals)
{
  const uint32_t *parents = &g_array_index (self->parents, uint32_t, 0);
  g_autofree uint32_t *depths = g_new0 (uint32_t, self->pairing.pairs->len);
  Totalling totalling = { self, depths, totals };

  for (uint32_t path = 0; path < self->paths->len; path++)
    tally_add (&selves[path_at (self, path)->pair], &path_at (self, path)->tally);
  for (uint32_t path = self->paths->len; path-- > 1;)
    tally_add (&path_at (self, parents[path])->tally, &path_at (self, path)->tally);
  forest_walk (parents, self->paths->len, enter_path, leave_path, &totalling);
}

static Change
judge (const Comparison *self, const Tally *tally, Shift shift, size_t n_judged)
{
  Change change = { .shift = shift, .is_real = shift_is_real (&shift, n_judged) };

  for (Side side = 0; side < N_SIDES; side++)
    change.percents[side] = 100 * tally->weights[side] / self->baseline.whole.weights[side];
  return change;
}

typedef enum
{
  RANK_GREW,
  RANK_SHRANK,
  RANK_CALLEES_CHANGED,
  RANK_UNCHANGED,
} Rank;

static Rank
get_rank (const ComparedFunction *function, double *size)
{
  if (function->self.is_real)
    {
      *size = fabs (function->self.shift.excess);
      return function->self.shift.excess > 0 ? RANK_GREW : RANK_SHRANK;
    }
  if (function->total.is_real)
    {
      *size = function->total.shift.score;
      return RANK_CALLEES_CHANGED;
    }
  *size = function->self.percents[SIDE_BEFORE] + function->self.percents[SIDE_AFTER];
  return RANK_UNCHANGED;
}

static int
compare_functions (gconstpointer a, gconstpointer b)
{
  const ComparedFunction *first = a;
  const ComparedFunction *second = b;
  double first_size, second_size;
  const Rank first_rank = get_rank (first, &first_size);
  const Rank second_rank = get_rank (second, &second_size);

  if (first_rank != second_rank)
    return first_rank < second_rank ? -1 : 1;
  if (first_size != second_size)
    return first_size > second_size ? -1 : 1;
  return strcmp (first->name, second->name);
}

static void
judge_functions (Comparison *self)
{
  const uint32_t n_pairs = self->pairing.pairs->len;
  g_autofree Tally *selves = g_new0 (Tally, n_pairs);
  g_autofree Tally *totals = g_new0 (Tally, n_pairs);
  const Baseline *baseline = &self->baseline;
  size_t n_judged = 0;

  sum_paths (self, selves, totals);
  self->baseline = baseline_find (selves, n_pairs);
  for (uint32_t i = 0; i < n_pairs; i++)
    n_judged += baseline_can_judge (baseline, &selves[i]) + baseline_can_judge (baseline, &totals[i]);
  for (uint32_t i = 0; i < self->paths->len; i++)
    self->n_judged_paths += baseline_can_judge (baseline, &path_at (self, i)->tally);

  for (uint32_t i = 0; i < n_pairs; i++)
    {
      const Pair *pair = &g_array_index (self->pairing.pairs, Pair, i);
      const ComparedFunction function = {
        .name = pair->name,
        .module = pair->module,
        .functions = { pair->functions[SIDE_BEFORE], pair->functions[SIDE_AFTER] },
        .self = judge (self, &selves[i], baseline_measure_self (baseline, &selves[i]), n_judged),
        .total = judge (self, &totals[i], baseline_measure_total (baseline, &totals[i]), n_judged),
      };

      if (pair->functions[SIDE_AFTER] == FUNCTION_ID_EVERYTHING)
        continue;
      g_array_append_val (self->functions, function);
      self->n_changed += function.self.is_real || function.total.is_real;
    }
  g_array_sort (self->functions, compare_functions);
}

static bool
check_profiles (const Profile *before, const Profile *after, GError **error)
{
  const KindInfo *first = profile_get_kind (before);
  const KindInfo *second = profile_get_kind (after);

  if (profile_get_total (before) == 0 || profile_get_total (after) == 0)
    return fail (error, STASHPROF_ERROR_FAILED,
                 "cannot compare: the %s profile has no samples that are selected",
                 profile_get_total (before) == 0 ? "earlier" : "later");

  /* CPU time is the same thing whether a file counts it in samples, cycles or nanoseconds. */
  const bool are_both_cpu =
      profile_get_kind_id (before) == recording_find_kind (profile_get_recording (before), "cpu") &&
      profile_get_kind_id (after) == recording_find_kind (profile_get_recording (after), "cpu");
  if (!are_both_cpu && strcmp (first->unit, second->unit) != 0)
    return fail (error, STASHPROF_ERROR_FAILED, "cannot compare %s in %s with %s in %s", first->name,
                 first->unit, second->name, second->unit);
  return true;
}

Comparison *
comparison_new (Profile *before, Profile *after, GError **error)
{
  if (!check_profiles (before, after, error))
    return NULL;

  Comparison *self = g_atomic_rc_box_new0 (Comparison);
  g_autofree double *squares_before = take_profile (self, SIDE_BEFORE, before);
  g_autofree double *squares_after = take_profile (self, SIDE_AFTER, after);

  self->paths = g_array_new (false, false, sizeof (Path));
  self->parents = g_array_new (false, false, sizeof (uint32_t));
  self->functions = g_array_new (false, false, sizeof (ComparedFunction));
  pairing_init (&self->pairing, self->profiles);
  add_paths (self, SIDE_BEFORE, squares_before);
  add_paths (self, SIDE_AFTER, squares_after);
  judge_functions (self);
  return self;
}

Comparison *
comparison_ref (Comparison *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
comparison_clear (gpointer data)
{
  Comparison *self = data;

  for (Side side = 0; side < N_SIDES; side++)
    profile_unref (self->profiles[side]);
  pairing_clear (&self->pairing);
  id_map_clear (&self->path_indices);
  g_array_unref (self->paths);
  g_array_unref (self->parents);
  g_array_unref (self->functions);
}

void
comparison_unref (Comparison *self)
{
  if (self != NULL)
    g_atomic_rc_box_release_full (self, comparison_clear);
}

Profile *
comparison_get_profile (const Comparison *self, Side side)
{
  return self->profiles[side];
}

const ComparedFunction *
comparison_get_functions (const Comparison *self, size_t *n_functions)
{
  *n_functions = self->functions->len;
  return (const ComparedFunction *) self->functions->data;
}

size_t
comparison_get_n_changed (const Comparison *self)
{
  return self->n_changed;
}

Change *
comparison_measure_flame (const Comparison *self, Side side, const Flame *flame)
{
  const uint32_t n_boxes = flame_get_n_boxes (flame);
  g_autofree uint32_t *paths = g_new (uint32_t, n_boxes);
  Change *changes = g_new (Change, n_boxes);

  g_assert (flame_get_profile (flame) == self->profiles[side]);
  for (uint32_t i = 0; i < n_boxes; i++)
    {
      const FlameBox *box = flame_get_box (flame, i);
      const uint32_t pair = id_map_lookup (&self->pairing.indices[side], box->function);

      paths[i] = id_map_lookup (&self->path_indices, id_pair (i == 0 ? ID_NONE : paths[box->parent], pair));

      const Tally *tally = &path_at (self, paths[i])->tally;
      changes[i] = judge (self, tally, baseline_measure_total (&self->baseline, tally), self->n_judged_paths);
    }
  return changes;
}

Selection *
comparison_carry_selection (const Selection *selection)
{
  Selection *carried = selection_copy (selection);

  selection_clear_range (carried);
  g_array_set_size (carried->filters, 0);
  for (guint i = 0; i < carried->transforms->len; i++)
    g_array_index (carried->transforms, Transform, i).function = ID_NONE;
  return carried;
}

/* False if either file does not say. */
static bool
engines_differ (const Comparison *self)
{
  const char *before = recording_find_fact (profile_get_recording (self->profiles[SIDE_BEFORE]), FACT_ENGINE);
  const char *after = recording_find_fact (profile_get_recording (self->profiles[SIDE_AFTER]), FACT_ENGINE);

  return before != NULL && after != NULL && !g_str_equal (before, after);
}

char *
comparison_describe (const Comparison *self)
{
  g_autofree char *count = text_count_of (self->n_changed, "function", "functions");

  if (self->n_changed == 0)
    return g_strdup ("No function changed by more than sampling noise.");
  return g_strdup_printf ("%s changed by more than sampling noise.%s", count,
                          engines_differ (self) ? " The engines differ, and so may their stacks." : "");
}

char *
change_describe (const Change *self)
{
  if (!self->is_real)
    return g_strdup ("");
  if (isinf (self->shift.ratio))
    return g_strdup ("new");
  if (self->shift.ratio == 0)
    return g_strdup ("gone");
  if (self->shift.ratio >= 10)
    return g_strdup_printf ("%.0fx", self->shift.ratio);
  return g_strdup_printf ("%+.0f%%", 100 * (self->shift.ratio - 1));
}

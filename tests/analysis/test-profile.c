/* Costs, callers, branches, selections and transforms. */
#include "tests/support/foreign.h"

#include "lib/analysis/branches.h"

static FunctionCost
caller_cost (const Profile *profile, const char *callee, const char *caller)
{
  g_autoptr (GArray) callers = profile_list_callers (profile, cost_of (profile, callee).function);

  for (guint i = 0; i < callers->len; i++)
    if (g_array_index (callers, FunctionCost, i).function == cost_of (profile, caller).function)
      return g_array_index (callers, FunctionCost, i);
  return (FunctionCost){ 0 };
}

typedef struct
{
  const Catalog *catalog;
  GString *text;
} Outline;

static bool
outline_branch (const Branch *branch, gpointer data)
{
  const Outline *outline = data;

  g_string_append_printf (outline->text, "%.*s%s %d/%d ", (int) branch->depth, "........",
                          catalog_get_function (outline->catalog, branch->function)->name, (int) branch->self,
                          (int) branch->total);
  return true;
}

static const char *
outline_of (Profile *profile, const char *root, BranchDirection direction)
{
  g_autoptr (BranchTree) tree = branch_tree_new (profile, cost_of (profile, root).function, direction);
  g_autoptr (GString) text = g_string_new (NULL);

  branch_tree_walk (tree, branch_tree_get_root (tree), outline_branch,
                    &(Outline){ profile_get_catalog (profile), text });
  return textf ("%s", g_strchomp (text->str));
}

/* The folded stacks after two transforms, or after one if `second` is -1. */
static const char *
transformed (
    const char *folded, TransformType first, const char *first_name, int second, const char *second_name)
{
  g_autoptr (Recording) recording = recording_from_text (folded);
  g_autoptr (Selection) selection = selection_new ();

  selection_add_transform (selection, first, first_name, ID_NONE);
  if (second >= 0)
    selection_add_transform (selection, second, second_name, ID_NONE);
  return folded_of_selection (recording, selection);
}

START_TEST (recursion_counts_a_function_once_per_sample)
{
  g_autoptr (Profile) profile =
      profile_of ("main;a;b;a;c", "main;a;b", "main;a;a", "main;a", "main;a;b;a;b;a", NULL);

  assert_function (profile, "a", .self = 3, .total = 5);
  assert_function (profile, "b", .self = 1, .total = 3);
  assert_function (profile, "[Everything]", .self = 0, .total = 5);
  ck_assert_uint_eq (caller_cost (profile, "a", "b").total, 2);
  ck_assert_uint_eq (caller_cost (profile, "a", "b").self, 1);
  ck_assert_uint_eq (caller_cost (profile, "a", "main").total, 5);
  ck_assert_uint_eq (caller_cost (profile, "a", "a").total, 1);
}
END_TEST

START_TEST (branches_merge_every_path_through_a_function)
{
  g_autoptr (Profile) profile = profile_of ("m;x;f;g", "m;y;f;g", "m;y;f;h", "m;y;f", "m;g", NULL);

  ck_assert_str_eq (outline_of (profile, "f", BRANCHES_CALLEES), "f 1/4 .g 2/2 .h 1/1");
  ck_assert_str_eq (outline_of (profile, "f", BRANCHES_CALLERS), "f 0/4 .y 0/3 ..m 3/3 .x 0/1 ..m 1/1");
  assert_contains (outline_of (profile, "[Everything]", BRANCHES_CALLERS),
                   "[Everything] 0/5 .g 0/3 ..f 0/2 ...x 0/1 ....m 1/1 ...y 0/1 ....m 1/1 ..m 1/1 .f 0/1");
}
END_TEST

START_TEST (transforms_reshape_stacks_in_order)
{
  const char *stacks = "m;a;b;a;c 1\nm;b;i_[i];read_[k] 2\nm;c 4\n";

  ck_assert_str_eq (transformed (stacks, TRANSFORM_FOCUS, "b", -1, NULL), "b;a;c 1\nb;i_[i];read_[k] 2\n");
  ck_assert_str_eq (transformed (stacks, TRANSFORM_FOCUS, "b", TRANSFORM_FOCUS, "a"), "a;c 1\n");
  ck_assert_str_eq (transformed (stacks, TRANSFORM_FOCUS, "a", TRANSFORM_HIDE_FUNCTION, "a"), "b;c 1\n");
  ck_assert_str_eq (transformed (stacks, TRANSFORM_HIDE_FUNCTION, "a", TRANSFORM_FOCUS, "a"), "");
  ck_assert_str_eq (transformed (stacks, TRANSFORM_HIDE_KERNEL, NULL, TRANSFORM_HIDE_INLINED, NULL),
                    "m;a;b;a;c 1\nm;b 2\nm;c 4\n");
  ck_assert_str_eq (transformed (stacks, TRANSFORM_COLLAPSE_RECURSION, NULL, TRANSFORM_HIDE_FUNCTION, "c"),
                    "m 4\nm;a 1\nm;b;i_[i];read_[k] 2\n");
}
END_TEST

/* Sample i comes i seconds after the start, in process 10 + i % 3. Processes 10 and 11 have the same name. */
static void
produce_ticks (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  for (int i = 0; i < 3 * BLOCK_ITEMS; i++)
    {
      const EventFrame frames[] = { { .name = "leaf", .module = "/lib/libx.so" }, { .name = "main" } };
      Event event = {
        .type = EVENT_SAMPLE, .pid = 10 + i % 3, .tid = 10 + i % 3, .time_ns = (i + 100) * NS_PER_SECOND
      };

      event.sample.kind = &kind_cpu;
      event.sample.comm = i % 3 == 2 ? "ld" : "cc";
      event.sample.stack =
          (EventStack){ .frames = frames, .n_frames = 2, .end = i == 5 ? STACK_CUT_COPY : STACK_WHOLE };
      event_emit (sink, &event);
    }
}

START_TEST (a_selection_takes_a_range_and_threads)
{
  g_autoptr (Recording) recording = recording_from_events (produce_ticks, NULL);
  g_autoptr (Selection) selection = selection_new ();
  g_autoptr (Profile) ranged = NULL;
  g_autoptr (Profile) filtered = NULL;

  selection->from_ns = 3 * NS_PER_SECOND;
  selection->to_ns = 33003 * NS_PER_SECOND;
  ranged = profile_new (recording, selection);
  ck_assert_uint_eq (profile_get_total (ranged), 33000);
  ck_assert_uint_eq (profile_get_n_ending (ranged, STACK_CUT_COPY), 1);

  selection_add_filter (selection, FILTER_PID, 11, true);
  selection_add_filter (selection, FILTER_TID, 12, true);
  selection_add_filter (selection, FILTER_PROCESS, 1, false);
  filtered = profile_new (recording, selection);
  ck_assert_uint_eq (profile_get_n_samples (filtered), 11000);
  ck_assert_str_eq (folded_of_selection (recording, selection),
                    "ld;[truncated];main;leaf 1\nld;main;leaf 10999\n");
}
END_TEST

START_TEST (processes_merge_by_name_and_modules_hide)
{
  g_autoptr (Recording) recording = recording_from_events (produce_ticks, NULL);
  g_autoptr (Selection) selection = selection_new ();
  g_autoptr (Profile) apart = profile_new (recording, NULL);
  g_autoptr (Profile) merged = NULL;

  selection_add_transform (selection, TRANSFORM_MERGE_PROCESSES, NULL, ID_NONE);
  selection_add_transform (selection, TRANSFORM_HIDE_MODULE, "libx.so", ID_NONE);
  merged = profile_new (recording, selection);
  assert_function (apart, "cc", .total = BLOCK_ITEMS);
  assert_function (merged, "cc", .total = 2 * BLOCK_ITEMS);
  assert_function (merged, "main", .self = 3 * BLOCK_ITEMS, .total = 3 * BLOCK_ITEMS);
}
END_TEST

static void
name_frame (Catalog *catalog, FrameId frame, int number)
{
  const Function function = { .name = textf ("f%d", number), .module = ID_NONE };
  const Location location = { .function = catalog_intern_function (catalog, &function) };

  catalog_name_frame (catalog, &(Naming){ frame, NAMES_SYMBOLS, 1, &location });
}

/* The total of a function, worked out sample by sample. */
static uint64_t
count_slowly (const Recording *recording, FunctionId function)
{
  const Samples *samples = recording_get_samples (recording, 0);
  const StackStash *stash = recording_get_stash (recording);
  const Catalog *catalog = recording_get_catalog (recording);
  uint64_t total = 0;

  for (size_t i = 0; i < samples_get_length (samples); i++)
    for (StackId id = samples_get (samples, i).stack; id != STACK_ROOT;
         id = stack_stash_get_node (stash, id).parent)
      if (catalog_get_naming (catalog, stack_stash_get_node (stash, id).frame)->locations[0].function ==
          function)
        {
          total++;
          break;
        }
  return total;
}

START_TEST (a_growing_tree_stays_right_while_frames_are_named_anew)
{
  g_autoptr (Recording) recording = recording_new ();
  g_autoptr (GRand) random = g_rand_new_with_seed (7);
  g_autoptr (CallTree) tree = NULL;
  Catalog *catalog = recording_get_catalog (recording);
  StackStash *stash = recording_get_stash (recording);
  const ModuleId module = catalog_intern_module (catalog, &(Module){ .path = "m" });

  recording_intern_kind (recording, &kind_cpu);
  recording_update_process (recording, 0, &(RecordedProcess){ .name = "p" });
  recording_add_thread (recording, &(RecordedThread){ 0, 1, 0, 0, NULL });
  for (int round = 0; round < 60; round++)
    {
      g_autoptr (Profile) profile = NULL;

      for (int i = 0; i < (round % 10 == 0 ? 400 : 3); i++)
        {
          StackId stack = stack_stash_intern (stash, STACK_ROOT, recording_get_process_frame (recording, 0));

          for (int depth = g_rand_int_range (random, 1, 12); depth > 0; depth--)
            stack = stack_stash_intern (
                stash, stack,
                catalog_intern_frame (
                    catalog, &(Frame){ FRAME_CODE, module, g_rand_int_range (random, 0, 4 + round / 4) }));
          recording_add_sample (recording, 0, &(Sample){ .stack = stack }, NULL);
        }
      if (round % 4 == 1)
        name_frame (catalog, g_rand_int_range (random, 1, (int) catalog_get_n_frames (catalog)),
                    g_rand_int_range (random, 0, 6));

      profile = profile_new_with_tree (recording, NULL, &tree);
      for (FunctionId function = FUNCTION_ID_UNKNOWN; function < catalog_get_n_functions (catalog);
           function++)
        ck_assert_uint_eq (profile_get_cost (profile, function).total, count_slowly (recording, function));
    }
}
END_TEST

static void
assert_flat_agrees (Recording *recording, const Selection *selection)
{
  g_autoptr (Profile) flat = profile_new_flat (recording, selection);
  g_autoptr (Profile) whole = profile_new (recording, selection);

  ck_assert_uint_gt (profile_get_total (flat), 0);
  for (FunctionId id = 0; id < catalog_get_n_functions (recording_get_catalog (recording)); id++)
    {
      ck_assert_uint_eq (profile_get_cost (flat, id).self, profile_get_cost (whole, id).self);
      ck_assert_uint_eq (profile_get_cost (flat, id).total, profile_get_cost (whole, id).total);
    }
  for (StackEnd end = 0; end < N_STACK_ENDS; end++)
    ck_assert_uint_eq (profile_get_n_ending (flat, end), profile_get_n_ending (whole, end));
}

START_TEST (two_threads_count_recursion_as_one_does)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (4);
  g_autoptr (GString) folded = g_string_new (NULL);

  for (int line = 0; line < 12000; line++)
    {
      for (int depth = g_rand_int_range (random, 0, 30); depth > 0; depth--)
        g_string_append_printf (folded, "f%d;", g_rand_int_range (random, 0, 25));
      g_string_append_printf (folded, "f%d %d\n", line % 40, 1 + line % 7);
    }

  g_autoptr (Recording) recording = recording_from_bytes (folded->str, folded->len);

  ck_assert_uint_gt (stack_stash_get_n_nodes (recording_get_stash (recording)), 100000);
  assert_flat_agrees (recording, NULL);
}
END_TEST

START_TEST (a_flat_profile_has_the_same_figures)
{
  for (uint32_t seed = 0; seed < 20; seed++)
    {
      g_autoptr (Recording) recording =
          random_recording_new (seed, RANDOM_WEIGHTS | RANDOM_KINDS | RANDOM_INLINED | RANDOM_CUTS);
      g_autoptr (Selection) selection = selection_new ();

      selection->kind = g_strdup (seed % 2 ? "wait" : "cpu");
      selection->from_ns = seed * NS_PER_SECOND / 1000;
      assert_flat_agrees (recording, selection);
    }
}
END_TEST

START_TEST (a_profile_does_not_change_when_its_recording_grows)
{
  g_autoptr (Recording) recording = recording_from_text ("a;b 2\n");
  g_autoptr (CallTree) tree = NULL;
  g_autoptr (Profile) before = profile_new_with_tree (recording, NULL, &tree);
  g_autoptr (Profile) after = NULL;
  StackStash *stash = recording_get_stash (recording);
  Sample sample = samples_get (recording_get_samples (recording, 0), 0);

  sample.stack = stack_stash_intern (stash, sample.stack, stack_stash_get_node (stash, sample.stack).frame);
  recording_add_sample (recording, 0, &sample, NULL);
  after = profile_new_with_tree (recording, NULL, &tree);
  ck_assert_str_eq (outline_of (before, "a", BRANCHES_CALLEES), "a 0/2 .b 2/2");
  ck_assert_str_eq (outline_of (after, "a", BRANCHES_CALLEES), "a 0/4 .b 2/4 ..b 2/2");
}
END_TEST

START_TEST (a_stack_of_100000_frames_needs_no_recursion)
{
  g_autoptr (GString) stack = g_string_new ("main");
  g_autoptr (Profile) profile = NULL;

  for (int i = 1; i < 100000; i++)
    g_string_append_printf (stack, ";f%d", i % 50000);
  profile = profile_of (stack->str, NULL);
  assert_function (profile, "f7", .total = 1);
  ck_assert_uint_eq (caller_cost (profile, "f7", "f6").total, 1);
  ck_assert_uint_eq (strlen (folded_of (profile_get_recording (profile), NULL)), stack->len + 3);
  assert_contains (outline_of (profile, "[Everything]", BRANCHES_CALLERS), "main 1/1");
}
END_TEST

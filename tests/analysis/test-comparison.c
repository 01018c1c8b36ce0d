#include <math.h>

#include "lib/analysis/diff/comparison-text.h"
#include "tests/support/foreign.h"
#include "tests/support/sketch.h"

static const KindInfo kind_alloc = { .name = "alloc", .unit = UNIT_BYTES, .flags = KIND_HAS_WEIGHT };

static Comparison *
compare_by (Basis basis, Recording *earlier, Recording *later)
{
  g_autoptr (Profile) before = sketch_profile (earlier);
  g_autoptr (Profile) after = sketch_profile (later);
  Comparison *comparison = comparison_new ((Profile *const[]){ before, after }, 1, 1, basis, NULL);

  ck_assert_ptr_nonnull (comparison);
  return comparison;
}

static Comparison *
compare_folded (const char *before, const char *after)
{
  g_autoptr (Recording) earlier = recording_from_text (before);
  g_autoptr (Recording) later = recording_from_text (after);

  return compare_by (BASIS_RUN, earlier, later);
}

/* "NAME CHANGE, ..." for the functions whose self weight changed, in the table's order. */
static const char *
changes_in (const Comparison *comparison)
{
  size_t n_functions;
  const ComparedFunction *functions = comparison_get_functions (comparison, &n_functions);
  const char *text = "";

  for (size_t i = 0; i < n_functions && functions[i].self.is_real; i++)
    text = textf ("%s%s%s %s", text, i > 0 ? ", " : "", functions[i].name,
                  keep (change_describe (&functions[i].self)));
  return text;
}

static const char *
changes_between (const char *before, const char *after)
{
  g_autoptr (Comparison) comparison = compare_folded (before, after);

  return changes_in (comparison);
}

START_TEST (only_the_functions_whose_work_changed_are_reported)
{
  const char *before = "m;a 6000\nm;b 2000\nm;c 1000\nm;d 1000\n";

  ck_assert_str_eq (changes_between (before, before), "");
  ck_assert_str_eq (changes_between (before, "m;a 12000\nm;b 2000\nm;c 1000\nm;d 1000\n"), "a +100%");
  ck_assert_str_eq (changes_between (before, "m;a 12000\nm;b 4000\nm;c 2000\nm;d 1000\n"),
                    "a +100%, b +100%, c +100%");
  ck_assert_str_eq (changes_between (before, "m;a 18000\nm;b 6000\nm;c 3000\nm;d 3000\n"),
                    "a +200%, b +200%, c +200%, d +200%");
  ck_assert_str_eq (changes_between (before, "m;a 2000\nm;b 700\nm;c 1000\nm;d 300\n"),
                    "a -67%, b -65%, d -70%");
  ck_assert_str_eq (changes_between (before, "m;a 6000\nm;b 2000\nm;c 1000\nm;e 300\n"), "e new, d gone");
}
END_TEST

/* `a` runs all the time, at `rate_hz`. `facts` is NULL, or keys and values up to a NULL. */
static Recording *
record_spinner (int seconds, int rate_hz, const char *const *facts)
{
  Recording *recording = sketch_new (NULL);
  const ThreadId thread = sketch_add_thread (recording, "spinner", 10, 10);

  for (int ms = 0; ms < seconds * 1000; ms += 1000 / rate_hz)
    sketch_add_sample (recording, thread, ms, "main;a", 1);
  recording_cover_time (recording, SKETCH_ORIGIN_NS + seconds * NS_PER_SECOND);
  recording_add_fact (recording, FACT_RATE_HZ, textf ("%d", rate_hz));
  for (; facts != NULL && *facts != NULL; facts += 2)
    recording_add_fact (recording, facts[0], facts[1]);
  return recording;
}

START_TEST (the_files_decide_between_amounts_and_amounts_a_second_whatever_their_rates)
{
  static const struct
  {
    Basis basis;
    const char *facts[7];
  } cases[] = {
    { BASIS_RUN, { FACT_TARGET, "command", FACT_COMMAND, "make", FACT_EXTENT, EXTENT_WHOLE_RUN } },
    { BASIS_RUN, { FACT_TARGET, "whole system", FACT_COMMAND, "make", FACT_EXTENT, EXTENT_WHOLE_RUN } },
    { BASIS_SECOND, { FACT_TARGET, "whole system", FACT_COMMAND, "sleep 2", FACT_EXTENT, EXTENT_WHOLE_RUN } },
    { BASIS_SECOND, { FACT_TARGET, "command", FACT_COMMAND, "make", FACT_EXTENT, EXTENT_OPEN_ENDED } },
    { BASIS_SECOND, { FACT_RING, "1 MiB", FACT_COMMAND, "make", FACT_EXTENT, EXTENT_WHOLE_RUN } },
    { BASIS_SECOND, { FACT_TARGET, "command", FACT_COMMAND, "make" } },
    { BASIS_SECOND, { FACT_TARGET, "pid 1" } },
    { BASIS_SECOND, { NULL } },
    { BASIS_RUN, { FACT_COMMAND, "./app --flag" } },
    { BASIS_RUN, { FACT_COMMAND, "/usr/bin/perf record -F 99 -g ./app -p 80" } },
    { BASIS_RUN, { FACT_COMMAND, "perf_4.9 record --call-graph dwarf -- ./app" } },
    { BASIS_SECOND, { FACT_COMMAND, "/usr/bin/perf record -F 99 -ag -- /bin/sleep 30" } },
    { BASIS_SECOND, { FACT_COMMAND, "perf record -ecycles --call-graph fp -gp 12" } },
    { BASIS_SECOND, { FACT_COMMAND, "perf record" } },
    { BASIS_SECOND, { FACT_COMMAND, "simpleperf record --duration 3 ./app" } },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (Recording) earlier = record_spinner (1, 1000, cases[i].facts);
      g_autoptr (Recording) later = record_spinner (2, 250, cases[i].facts);
      g_autoptr (Comparison) comparison = compare_by (BASIS_AUTO, earlier, later);

      ck_assert_msg (comparison_get_scale (comparison)->basis == cases[i].basis, "case %zu", i);
      ck_assert_str_eq (changes_in (comparison), cases[i].basis == BASIS_RUN ? "a +100%" : "");
      ck_assert_double_eq_tol (comparison_get_total (comparison)->amounts[SIDE_BEFORE], NS_PER_SECOND, 1);
    }
}
END_TEST

START_TEST (a_pause_does_not_lower_the_amount_a_second)
{
  g_autoptr (Recording) plain = record_spinner (1, 1000, NULL);
  g_autoptr (Recording) paused = record_spinner (1, 1000, NULL);

  recording_add_mark (
      plain, &(Mark){ .name = "work", .start_ns = SKETCH_ORIGIN_NS, .duration_ns = NS_PER_SECOND / 2 });
  for (int second = 1; second <= 2; second++)
    recording_add_mark (paused, &(Mark){ .name = MARK_PAUSE,
                                         .start_ns = SKETCH_ORIGIN_NS + second * NS_PER_SECOND,
                                         .duration_ns = 2 * NS_PER_SECOND });

  g_autoptr (Comparison) comparison = compare_by (BASIS_SECOND, plain, paused);

  ck_assert_double_eq_tol (comparison_get_total (comparison)->amounts[SIDE_BEFORE], NS_PER_SECOND, 1);
  ck_assert_double_eq_tol (comparison_get_total (comparison)->amounts[SIDE_AFTER], NS_PER_SECOND, 1);
}
END_TEST

START_TEST (a_file_that_does_not_say_is_a_whole_run_if_its_command_was_seen_to_end)
{
  g_autoptr (Recording) recording =
      record_spinner (1, 100, (const char *const[]){ FACT_TARGET, "command", FACT_COMMAND, "make", NULL });
  RecordedProcess process = recording_get_process (recording, 0);

  process.end_ns = SKETCH_ORIGIN_NS + NS_PER_SECOND;
  recording_update_process (recording, 0, &process);
  recording_update_process (
      recording, recording_get_n_processes (recording),
      &(RecordedProcess){ .pid = 11, .parent_pid = 10, .end_ns = TIME_UNKNOWN, .name = "daemon" });

  g_autoptr (Comparison) comparison = compare_by (BASIS_AUTO, recording, recording);
  ck_assert_int_eq (comparison_get_scale (comparison)->basis, BASIS_RUN);
}
END_TEST

START_TEST (a_recording_equals_its_folded_copy)
{
  g_autoptr (Recording) recording = record_spinner (1, 1000, NULL);
  g_autoptr (Recording) copy = recording_from_text (folded_of (recording, NULL));
  g_autoptr (Comparison) comparison = compare_by (BASIS_AUTO, copy, recording);

  ck_assert_int_eq (comparison_get_scale (comparison)->basis, BASIS_SHARE);
  ck_assert_uint_eq (comparison_get_n_changed (comparison), 0);
}
END_TEST

START_TEST (a_part_of_a_run_is_not_compared_with_a_whole_one)
{
  g_autoptr (Recording) recording =
      record_spinner (4, 250, (const char *const[]){ FACT_COMMAND, "make", NULL });
  g_autoptr (Profile) whole = sketch_profile (recording);

  for (Basis basis = BASIS_SECOND; basis <= BASIS_SHARE; basis++)
    {
      g_autoptr (Selection) selection = selection_new ();

      if (basis == BASIS_SECOND)
        selection->from_ns = 3 * NS_PER_SECOND;
      else
        selection_add_filter (selection, FILTER_PID, 10, true);

      g_autoptr (Profile) part = profile_new (recording, selection);
      g_autoptr (Comparison) comparison =
          comparison_new ((Profile *const[]){ whole, part }, 1, 1, BASIS_AUTO, NULL);

      ck_assert_int_eq (comparison_get_scale (comparison)->basis, basis);
      ck_assert_double_eq_tol (comparison_get_total (comparison)->ratio, 1, 1e-9);
    }
}
END_TEST

/* A recording with one sample of `weight`, or with none if that is 0. */
static Recording *
record_event (const KindInfo *kind, uint64_t weight)
{
  Recording *recording = sketch_new (kind);
  const ThreadId thread = sketch_add_thread (recording, "app", 1, 1);

  if (weight > 0)
    sketch_add_sample (recording, thread, 0, "main;once", weight);
  recording_add_fact (recording, FACT_COMMAND, "app");
  return recording;
}

START_TEST (the_bytes_of_a_command_are_exact_even_if_few_or_none)
{
  g_autoptr (Recording) none = record_event (&kind_alloc, 0);
  g_autoptr (Recording) small = record_event (&kind_alloc, 1000 << 10);
  g_autoptr (Recording) large = record_event (&kind_alloc, 1100 << 10);
  Recording *const sides[][N_SIDES] = { { small, large }, { none, small }, { small, none }, { none, none } };
  static const char *const changes[] = { "once +10%", "once new", "once gone", "" };

  for (size_t i = 0; i < G_N_ELEMENTS (sides); i++)
    {
      g_autoptr (Comparison) comparison =
          compare_by (BASIS_AUTO, sides[i][SIDE_BEFORE], sides[i][SIDE_AFTER]);
      g_autoptr (Flame) flame =
          flame_new_top_down (comparison_get_profile (comparison, SIDE_AFTER), NULL, 100);

      ck_assert_str_eq (changes_in (comparison), changes[i]);
      ck_assert (change_exceeds (comparison_get_total (comparison), 5) == (i < 2));
      g_free (comparison_measure_flame (comparison, SIDE_AFTER, flame));
    }
}
END_TEST

/* `arena` allocates 1 MiB at a time, under `parse` and under `emit`. `once` allocates `buffer_bytes`. */
static Recording *
record_arenas (uint32_t n_under_parse, uint32_t n_under_emit, uint64_t buffer_bytes)
{
  Recording *recording = record_event (&kind_alloc, buffer_bytes);
  const ThreadId thread = sketch_add_thread (recording, "app", 1, 2);

  for (uint32_t i = 0; i < n_under_parse + n_under_emit; i++)
    sketch_add_sample (recording, thread, i, i < n_under_parse ? "main;parse;arena" : "main;emit;arena",
                       1 << 20);
  return recording;
}

START_TEST (the_caller_that_gets_an_arena_is_chance)
{
  g_autoptr (Recording) first = record_arenas (3, 20, 1 << 20);
  g_autoptr (Recording) second = record_arenas (8, 19, 1 << 20);
  g_autoptr (Recording) grown = record_arenas (3, 200, 4 << 20);
  g_autoptr (Comparison) equal = compare_by (BASIS_AUTO, first, second);
  g_autoptr (Comparison) unequal = compare_by (BASIS_AUTO, first, grown);

  ck_assert_uint_eq (comparison_get_n_changed (equal), 0);
  ck_assert (!comparison_get_total (equal)->is_real);
  ck_assert_str_eq (changes_in (unequal), "arena +783%, once +300%");
}
END_TEST

START_TEST (one_long_wait_is_chance_until_repeated_runs_agree)
{
  const KindInfo kind = { .name = "stall",
                          .unit = UNIT_NANOSECONDS,
                          .flags = KIND_HAS_TIME | KIND_HAS_WEIGHT };
  static const int lengths_ms[] = { 101, 99, 100, 200, 203, 197 };
  g_autoptr (GPtrArray) profiles = g_ptr_array_new_with_free_func ((GDestroyNotify) profile_unref);

  for (size_t i = 0; i < G_N_ELEMENTS (lengths_ms); i++)
    {
      g_autoptr (Recording) recording = record_event (&kind, (uint64_t) (lengths_ms[i] * NS_PER_MS));

      g_ptr_array_add (profiles, sketch_profile (recording));
    }

  g_autoptr (Comparison) pair =
      comparison_new ((Profile *const *) profiles->pdata + 2, 1, 1, BASIS_AUTO, NULL);
  g_autoptr (Comparison) all = comparison_new ((Profile *const *) profiles->pdata, 3, 3, BASIS_AUTO, NULL);

  ck_assert_str_eq (changes_in (pair), "");
  ck_assert_str_eq (changes_in (all), "once +100%");
}
END_TEST

START_TEST (a_change_between_two_engines_comes_with_a_doubt)
{
  static const char *const engines[] = { "perf", "ftrace", NULL };

  for (size_t i = 0; i < G_N_ELEMENTS (engines); i++)
    {
      g_autoptr (Recording) earlier = recording_from_text ("start;main;work 1000\n");
      g_autoptr (Recording) later = recording_from_text ("main;work 1000\n");

      recording_add_fact (earlier, FACT_ENGINE, "perf");
      if (engines[i] != NULL)
        recording_add_fact (later, FACT_ENGINE, engines[i]);

      g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, earlier, later);

      ck_assert_str_eq (keep (comparison_describe_functions (comparison)),
                        textf ("1 function changed by more than noise.%s",
                               i == 1 ? " The engines differ, and so may their stacks." : ""));
    }
}
END_TEST

START_TEST (lost_samples_come_with_a_doubt)
{
  g_autoptr (Recording) recording = record_spinner (1, 100, NULL);

  recording_add_loss (recording, &(Loss){ LOSS_LOST, 0, SKETCH_ORIGIN_NS, 10, 10 });

  g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, recording, recording);

  assert_contains (keep (comparison_describe_functions (comparison)), "its amounts may be too low");
}
END_TEST

START_TEST (few_samples_and_slight_drift_prove_nothing)
{
  ck_assert_str_eq (changes_between ("m;a 50\nm;b 50\nm;c 5\n", "m;a 50\nm;b 50\nm;c 15\n"), "");
  ck_assert_str_eq (
      changes_between ("m;a 9000000\nm;b 9000000\nm;c 9000000\n", "m;a 9000000\nm;b 9400000\nm;c 8800000\n"),
      "");
}
END_TEST

START_TEST (much_new_code_in_small_functions_does_not_make_the_rest_shrink)
{
  const char *before = "m;a 1000\nm;b 1000\nm;c 1000\n";
  const char *after = before;

  for (int i = 0; i < 800; i++)
    after = textf ("%sm;plugin;f%d 3\n", after, i);

  g_autoptr (Comparison) comparison = compare_folded (before, after);
  size_t n_functions;

  ck_assert_str_eq (changes_in (comparison), "");
  ck_assert_str_eq (comparison_get_functions (comparison, &n_functions)[0].name, "plugin");
}
END_TEST

START_TEST (a_program_with_nothing_in_common_is_all_change)
{
  ck_assert_str_eq (changes_between ("m;old 5000\n", "m;fresh 5000\n"), "fresh new, old gone");
}
END_TEST

/* Function n gets 1/(n+1) of the samples of function 0. Weights range from 16 to 32,768. The function
 * with the number `doubled` gets twice its share. */
static Recording *
record_at_random (GRand *rand, bool is_weighted, int n_samples, int doubled)
{
  Recording *recording = sketch_new (is_weighted ? &kind_alloc : NULL);
  const ThreadId thread = sketch_add_thread (recording, "random", 1, 1);

  for (int i = 0; i < n_samples; i++)
    {
      const int function = (int) pow (500, g_rand_double (rand)) - 1;
      char stack[64];

      g_snprintf (stack, sizeof stack, "main;group%d;f%d", function % 7, function);
      if (function == doubled || g_rand_boolean (rand))
        sketch_add_sample (recording, thread, i, stack,
                           is_weighted ? 16U << g_rand_int_range (rand, 0, 12) : 1);
    }
  return recording;
}

START_TEST (random_runs_of_many_functions_differ_only_where_work_doubled)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (4);

  for (int round = 0; round < 16; round++)
    {
      const bool is_weighted = round % 2 != 0;
      g_autoptr (Recording) first = record_at_random (rand, is_weighted, 30000, -1);
      g_autoptr (Recording) second = record_at_random (rand, is_weighted, 1000 << round / 3, -1);
      g_autoptr (Recording) third = record_at_random (rand, is_weighted, 30000, 1);
      g_autoptr (Comparison) same = compare_by (BASIS_SHARE, first, second);
      g_autoptr (Comparison) doubled = compare_by (BASIS_RUN, first, third);

      ck_assert_uint_eq (comparison_get_n_changed (same), 0);
      ck_assert_msg (g_regex_match_simple ("^f1 \\+[0-9]+%$", changes_in (doubled), 0, 0), "round %d: \"%s\"",
                     round, changes_in (doubled));
    }
}
END_TEST

START_TEST (one_huge_sample_is_one_sample)
{
  g_autoptr (Recording) earlier = sketch_new (&kind_alloc);
  g_autoptr (Recording) later = sketch_new (&kind_alloc);
  Recording *const both[] = { earlier, later };

  for (size_t side = 0; side < N_SIDES; side++)
    {
      sketch_add_thread (both[side], "heap", 1, 1);
      for (int i = 0; i < 3000; i++)
        sketch_add_sample (both[side], 0, i, i % 3 == 0 ? "a" : i % 3 == 1 ? "b" : "c", 100);
    }
  sketch_add_sample (later, 0, 0, "once", 1000000);
  for (int i = 0; i < 1000; i++)
    sketch_add_sample (later, 0, i, "b", 100);

  g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, earlier, later);
  ck_assert_str_eq (changes_in (comparison), "b +100%");
}
END_TEST

START_TEST (times_summed_for_each_stack_count_as_samples_of_their_period)
{
  const KindInfo kind = { .name = "cpu", .unit = UNIT_NANOSECONDS, .flags = KIND_HAS_WEIGHT };
  g_autoptr (Recording) earlier = sketch_new (&kind);
  g_autoptr (Recording) later = sketch_new (&kind);
  Recording *const both[] = { earlier, later };
  const uint64_t period_ns = 10 * NS_PER_MS;

  for (size_t side = 0; side < N_SIDES; side++)
    {
      sketch_add_thread (both[side], "summed", 1, 1);
      sketch_add_sample (both[side], 0, 0, "a", 700 * period_ns);
      sketch_add_sample (both[side], 0, 0, "b", 301 * (side + 1) * period_ns);
      sketch_add_sample (both[side], 0, 0, "c", 500 * period_ns);
      sketch_add_sample (both[side], 0, 0, "rare", 3 * (side + 1) * period_ns);
    }

  g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, earlier, later);
  ck_assert_msg (g_regex_match_simple ("^b \\+(99|100)%$", changes_in (comparison), 0, 0), "%s",
                 changes_in (comparison));
}
END_TEST

/* 1,000 samples of each of the first two stacks, and `last_count` of the third. */
static Recording *
record_modules (const char *process, const char *const stacks[3], int last_count)
{
  Recording *recording = sketch_new (NULL);
  const ThreadId thread = sketch_add_thread (recording, process, 1, 1);

  for (int i = 0; i < 2000 + last_count; i++)
    sketch_add_sample (recording, thread, i, stacks[MIN (i / 1000, 2)], 1);
  return recording;
}

START_TEST (a_renamed_program_is_still_the_same_and_paths_are_judged_apart)
{
  g_autoptr (Recording) earlier = record_modules (
      "v1", (const char *const[]){ "a@v1;copy@libc", "b@v1;copy@libz", "c@v1;c@v1;copy@libc" }, 1000);
  g_autoptr (Recording) later = record_modules (
      "v2", (const char *const[]){ "a@v2;copy@libc", "b@v2;copy@libz", "c@v2;c@v2;copy@libc" }, 3000);
  g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, earlier, later);
  size_t n_functions;
  const ComparedFunction *functions = comparison_get_functions (comparison, &n_functions);
  g_autoptr (Flame) flame = flame_new_top_down (comparison_get_profile (comparison, SIDE_AFTER), NULL, 100);
  g_autofree Change *changes = comparison_measure_flame (comparison, SIDE_AFTER, flame);

  ck_assert_uint_eq (n_functions, 6);
  ck_assert_str_eq (changes_in (comparison), "copy +100%");
  ck_assert_str_eq (functions[0].module, "libc");
  ck_assert_str_eq (functions[1].name, "c");
  ck_assert_double_eq_tol (functions[1].total.percents[SIDE_AFTER], 60, 1e-9);
  ck_assert (!changes[flame_find_at (flame, 3, 0.1)].is_real);
  ck_assert (changes[flame_find_at (flame, 4, 0.9)].is_real);
  ck_assert_double_eq_tol (changes[flame_find_at (flame, 4, 0.9)].ratio, 3, 1e-9);
}
END_TEST

/* Functions get their ids in the order in which they are symbolized, which differs from run to run. */
START_TEST (tied_functions_of_one_name_are_ordered_by_module_whatever_their_ids)
{
  static const char *const stacks[][3] = { { "copy@libc", "copy@libm", "copy@libz" },
                                           { "copy@libz", "copy@libc", "copy@libm" } };

  for (size_t i = 0; i < G_N_ELEMENTS (stacks); i++)
    {
      g_autoptr (Recording) recording = record_modules ("app", stacks[i], 1000);
      g_autoptr (Comparison) comparison = compare_by (BASIS_RUN, recording, recording);
      const Profile *profile = comparison_get_profile (comparison, SIDE_AFTER);
      size_t n_functions;
      const ComparedFunction *functions = comparison_get_functions (comparison, &n_functions);
      const FunctionCost *costs = profile_get_functions (profile, &n_functions);

      for (size_t row = 0; row < 3; row++)
        {
          ck_assert_str_eq (textf ("copy@%s", functions[row].module), stacks[0][row]);
          ck_assert_uint_eq (costs[row].function, functions[row].functions[SIDE_AFTER]);
        }
    }
}
END_TEST

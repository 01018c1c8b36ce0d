/* What a sample stands for: the default rate, and the periods of the kernel's counters. */
#include <math.h>

#include "tests/support/traced.h"

enum
{
  N_PHASES = 250,
  N_TOUCHES = 100 * 50, /* by `rhythm faults` */
};

static int
compare_doubles (const void *a, const void *b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

/* The most by which N_PHASES samples can misjudge the share of any stretch of a loop. */
static double
get_worst_error (double period_us, double loop_us)
{
  double phases[N_PHASES];
  double lowest = 1;
  double highest = -1;

  for (int i = 0; i < N_PHASES; i++)
    phases[i] = fmod (i * period_us / loop_us, 1);
  qsort (phases, N_PHASES, sizeof *phases, compare_doubles);
  for (int i = 0; i < N_PHASES; i++)
    {
      lowest = MIN (lowest, phases[i] - (double) i / N_PHASES);
      highest = MAX (highest, phases[i] - (double) i / N_PHASES);
    }
  return highest - lowest + 1.0 / N_PHASES;
}

/* The sysprof tracer takes whole microseconds, and the other engines nanoseconds. */
static double
get_worst_error_at (int rate_hz)
{
  static const int loops_hz[] = { 10000, 8000, 5000, 4000, 2000, 1000, 500, 400, 300,
                                  250,   200,  125,  120,  100,  60,   50,  30 };
  double worst = 0;

  for (size_t i = 0; i < G_N_ELEMENTS (loops_hz); i++)
    {
      worst = MAX (worst, get_worst_error (floor (1e9 / rate_hz) / 1000, 1e6 / loops_hz[i]));
      worst = MAX (worst, get_worst_error (round (1e6 / rate_hz), 1e6 / loops_hz[i]));
    }
  return worst;
}

START_TEST (the_default_rate_spreads_over_every_round_period)
{
  ck_assert_double_lt (get_worst_error_at (DEFAULT_RATE_HZ), 0.03);
  ck_assert_double_gt (get_worst_error_at (997), 0.2);
  ck_assert_double_gt (get_worst_error_at (1000), 0.99);
}
END_TEST

START_TEST (the_help_and_the_board_script_have_the_same_default)
{
  assert_contains (shell_output ("stashprof-cli record --help"), textf ("each CPU (%d)", DEFAULT_RATE_HZ));
  shell_output ("grep -qw rate=%d '%s'", DEFAULT_RATE_HZ, source_path ("data/stashprof-board"));
}
END_TEST

static void
assert_true_shares (const char *unwind)
{
  g_autoptr (Recording) recording = record_traced (textf ("--unwind %s -- rhythm loop", unwind), NULL);
  const double n_sensing = (double) weight_under (recording, "cpu", "sense");
  const double n_acting = (double) weight_under (recording, "cpu", "act");

  /* The tolerance is five standard errors, in case a busy machine makes the phases random. */
  ck_assert_double_eq_tol (n_sensing / (n_sensing + n_acting), 0.3, 0.07);
}

START_TEST (a_loop_of_one_millisecond_gets_its_true_shares)
{
  assert_true_shares ("auto");
  assert_true_shares ("dwarf");
}
END_TEST

START_TEST (short_processes_have_all_their_page_faults)
{
  static const char *const kinds[] = { "page-faults", "minor-faults" };

  for (size_t i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      g_autoptr (Recording) recording =
          record_traced (textf ("-e %s --unwind fp -- rhythm faults", kinds[i]), NULL);

      /* Each process may also have to fault the function's own code in. */
      ck_assert_uint_ge (weight_under (recording, kinds[i], "touch"), N_TOUCHES);
      ck_assert_uint_le (weight_under (recording, kinds[i], "touch"), N_TOUCHES + 200);
    }
}
END_TEST

START_TEST (events_that_overflow_the_buffer_stay_in_the_total)
{
  require_root ();

  g_autoptr (Recording) calm = record_traced ("-e page-faults --unwind fp -- rhythm faults", NULL);
  g_autoptr (Recording) flooded = record_overflow ("-e page-faults", "rhythm faults", "true", NULL);

  ck_assert_uint_gt (weight_under (flooded, "page-faults", "[lost]"), 0);
  ck_assert_double_eq_tol ((double) weight_of_kind (flooded, "page-faults"),
                           (double) weight_of_kind (calm, "page-faults"), N_TOUCHES / 4.0);
}
END_TEST

START_TEST (perf_script_text_of_a_hybrid_cpu_is_one_kind)
{
  const char *text = "app 7 1.000100: 5 cpu_atom/cycles/P: \n\t1000 small+0x0 (/app)\n\n"
                     "app 7 1.000200: 95 cpu_core/cycles/P: \n\t2000 big+0x0 (/app)\n";
  g_autoptr (Recording) recording = recording_from_bytes (text, strlen (text));

  ck_assert_uint_eq (recording_get_n_kinds (recording), 1);
  ck_assert_str_eq (folded_of (recording, "cycles:P"), "app;big 95\napp;small 5\n");
}
END_TEST

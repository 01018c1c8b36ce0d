/* The statistics of a comparison, on seeded simulations of runs. */
#include <math.h>

#include "lib/analysis/diff/noise.h"
#include "tests/support/testing.h"

enum
{
  MAX_FUNCTIONS = 30,
  N_ROUNDS = 2000,
};

/* Function n has 1/(n+1) of the samples of function 0. */
typedef struct
{
  size_t n_runs[N_SIDES];
  int n_functions;
  double n_samples; /* of function 0 in an earlier run */
  double rate;      /* the later runs' sampling rate, as a multiple of the earlier runs' */
  double spread;    /* the standard deviation of a function's cost from run to run, as a fraction */
} Scenario;

static const Scenario scenarios[] = {
  { { 1, 1 }, 30, 30, 1, 0 },        { { 1, 1 }, 30, 300, 1, 0.03 },  { { 1, 1 }, 30, 1e6, 1, 0.03 },
  { { 1, 1 }, 30, 2000, 0.1, 0.03 }, { { 1, 1 }, 30, 200, 10, 0.03 }, { { 5, 1 }, 30, 5000, 1, 0.1 },
  { { 3, 3 }, 30, 300, 1, 0.1 },     { { 3, 3 }, 30, 50000, 1, 0.1 }, { { 5, 5 }, 30, 5000, 1, 0.2 },
  { { 10, 10 }, 30, 300, 1, 0.3 },   { { 2, 2 }, 30, 5000, 1, 0.05 }, { { 3, 3 }, 3, 300, 1, 0.1 },
  { { 3, 3 }, 3, 5000, 1, 0.1 },     { { 5, 5 }, 3, 5000, 1, 0.2 },
};

static double
draw_normal (GRand *rand)
{
  return sqrt (-2 * log (1 - g_rand_double (rand))) * cos (2 * G_PI * g_rand_double (rand));
}

static double
draw_poisson (GRand *rand, double mean)
{
  int count = 0;

  if (mean > 100)
    return round (mean + sqrt (mean) * draw_normal (rand));

  double chance = exp (-mean);
  double rest = g_rand_double (rand) - chance;

  while (rest > 0 && chance > 0)
    {
      chance *= mean / ++count;
      rest -= chance;
    }
  return count;
}

/* The later runs spend `growth` times as much in function 0. `changes` gets one entry for each
 * function, and then one for the total. */
static void
simulate (GRand *rand, const Scenario *scenario, double growth, Change changes[MAX_FUNCTIONS + 1])
{
  Tally tallies[MAX_FUNCTIONS] = { 0 };
  Runs runs = { .n_runs = { scenario->n_runs[SIDE_BEFORE], scenario->n_runs[SIDE_AFTER] },
                .drift = DRIFT_OF_TIMES };

  for (Side side = 0; side < N_SIDES; side++)
    for (size_t run = 0; run < runs.n_runs[side]; run++)
      {
        const double step = side == SIDE_AFTER ? 1 / scenario->rate : 1;
        double total = 0;

        for (int i = 0; i < scenario->n_functions; i++)
          {
            const double cost = scenario->n_samples / (i + 1) * (side == SIDE_AFTER && i == 0 ? growth : 1);
            const double amount =
                step * draw_poisson (rand, cost * exp (scenario->spread * draw_normal (rand)) / step);

            tally_add_run (&tallies[i], side, amount, amount * step);
            total += amount;
          }
        tally_add_run (&runs.whole, side, total, total * step);
        runs.steps[side] += step;
      }
  runs_find_typical_spread (&runs, tallies, MAX_FUNCTIONS);
  for (int i = 0; i <= MAX_FUNCTIONS; i++)
    changes[i] = change_measure (i < MAX_FUNCTIONS ? &tallies[i] : &runs.whole, &runs);
}

START_TEST (equal_runs_are_quiet)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  Change changes[MAX_FUNCTIONS + 1];

  for (size_t s = 0; s < G_N_ELEMENTS (scenarios); s++)
    {
      int n_alarms = 0;

      for (int round = 0; round < N_ROUNDS; round++)
        {
          bool has_alarm = false;

          simulate (rand, &scenarios[s], 1, changes);
          for (int i = 0; i <= MAX_FUNCTIONS; i++)
            has_alarm |= changes[i].is_real;
          n_alarms += has_alarm;
        }
      ck_assert_msg (n_alarms <= N_ROUNDS * (scenarios[s].n_runs[SIDE_BEFORE] == 1 ? 0.005 : 0.03),
                     "scenario %zu: %d false alarms", s, n_alarms);
    }
}
END_TEST

START_TEST (the_range_holds_the_true_change_and_a_doubling_shows)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (2);
  Change changes[MAX_FUNCTIONS + 1];

  for (size_t s = 0; s < G_N_ELEMENTS (scenarios); s++)
    {
      int n_held = 0;
      int n_small_held = 0;
      int n_found = 0;

      for (int round = 0; round < N_ROUNDS; round++)
        {
          simulate (rand, &scenarios[s], 2, changes);
          n_held += changes[0].low <= 2 && 2 <= changes[0].high;
          n_small_held += changes[scenarios[s].n_functions - 1].low <= 1 &&
                          1 <= changes[scenarios[s].n_functions - 1].high;
          n_found += changes[0].is_real;
        }
      ck_assert_msg (MIN (n_held, n_small_held) >=
                             N_ROUNDS * (scenarios[s].n_runs[SIDE_BEFORE] == 1 ? 0.935 : 0.9) &&
                         n_held <= N_ROUNDS * 0.99,
                     "scenario %zu: %d and %d ranges held", s, n_held, n_small_held);
      ck_assert_msg (scenarios[s].n_samples < 100 ||
                         n_found >= N_ROUNDS * (scenarios[s].n_runs[SIDE_BEFORE] == 1 ? 0.99 : 0.75),
                     "scenario %zu: %d doublings showed", s, n_found);
    }
}
END_TEST

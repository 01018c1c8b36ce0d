#include "lib/analysis/diff/noise.h"

#include <glib.h>
#include <math.h>

/* The accepted probability that sampling and drift alone make the total seem to change. Each function gets a
 * fraction of it equal to its share of the total (a weighted Bonferroni correction), so that many small
 * functions add no false alarms. */
#define FALSE_ALARM_RATE 0.001

/* The same probability for the test that includes the spread between runs. A few runs estimate the spread so
 * poorly that the stricter rate would hide a doubling. */
#define SPREAD_FALSE_ALARM_RATE 0.025

/* A change by a smaller share of the total is not worth a report. */
#define LEAST_SHARE 0.001

/* The share of the total that a function needs, on both sides, to count towards the typical spread. */
#define TYPICAL_SHARE 0.01

/* A change by fewer samples may be a single burst, as of interrupts. */
#define LEAST_SAMPLES 30

/* The normal score of a 95% interval. */
#define RANGE_SCORE 1.96

void
tally_add_run (Tally *self, Side side, double amount, double variance)
{
  self->amounts[side] += amount;
  self->squares[side] += amount * amount;
  self->variances[side] += variance;
}

/* The amounts as Poisson counts. */
typedef struct
{
  double counts[N_SIDES];
  double grains[N_SIDES]; /* what one count adds to the side's mean amount */
} Counts;

/* Samples of unequal weight are worth fewer counts than their number. One side may have missed the rare heavy
 * samples that the other has, so both use the larger variance per unit of amount. */
static Counts
count (const Tally *tally, const Runs *runs)
{
  double steps_per_count = 0;
  Counts self;

  for (Side side = 0; side < N_SIDES; side++)
    {
      const double step = runs->steps[side] / (double) runs->n_runs[side];

      steps_per_count =
          fmax (steps_per_count,
                tally->amounts[side] > 0 ? tally->variances[side] / tally->amounts[side] / step : 1);
    }
  for (Side side = 0; side < N_SIDES; side++)
    {
      const double n_runs = (double) runs->n_runs[side];

      self.grains[side] = steps_per_count * runs->steps[side] / n_runs / n_runs;
      self.counts[side] = tally->amounts[side] / n_runs / self.grains[side];
    }
  return self;
}

/* The G statistic for equal amounts: the square of the score that sampling alone allows. */
static double
get_deviance (const Counts *self)
{
  const double amount = (self->counts[SIDE_BEFORE] + self->counts[SIDE_AFTER]) /
                        (1 / self->grains[SIDE_BEFORE] + 1 / self->grains[SIDE_AFTER]);
  double deviance = 0;

  for (Side side = 0; side < N_SIDES; side++)
    if (self->counts[side] > 0)
      deviance += 2 * self->counts[side] * log (self->counts[side] * self->grains[side] / amount);
  return fmax (deviance, 0);
}

/* Variances of the ratio's logarithm. */
typedef struct
{
  double drift;
  double spread;
  double freedom; /* degrees of freedom of the total variance (Satterthwaite); INFINITY if no spread */
} Noise;

/* The variance between the runs of a side beyond sampling and drift, relative to the squared amount. It is
 * pooled over both sides, so a side with one run uses that of the other. Sets `*freedom` to its degrees of
 * freedom. */
static double
measure_spread (const Tally *tally, const Runs *runs, double *freedom)
{
  double surplus = 0;

  *freedom = 0;
  for (Side side = 0; side < N_SIDES; side++)
    if (tally->amounts[side] > 0)
      {
        const double n_runs = (double) runs->n_runs[side];
        const double mean = tally->amounts[side] / n_runs;
        const double expected =
            (n_runs - 1) * (tally->variances[side] / n_runs + pow (runs->drift * mean, 2));

        surplus += (tally->squares[side] - n_runs * mean * mean - expected) / (mean * mean);
        *freedom += n_runs - 1;
      }
  return *freedom > 0 ? fmax (surplus, 0) / *freedom : 0;
}

static int
compare_numbers (gconstpointer a, gconstpointer b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

void
runs_find_typical_spread (Runs *self, const Tally *selves, size_t n_functions)
{
  g_autoptr (GArray) spreads = g_array_new (false, false, sizeof (double));

  for (size_t i = 0; i < n_functions; i++)
    {
      double freedom;
      const double spread = measure_spread (&selves[i], self, &freedom);

      if (selves[i].amounts[SIDE_BEFORE] > TYPICAL_SHARE * self->whole.amounts[SIDE_BEFORE] &&
          selves[i].amounts[SIDE_AFTER] > TYPICAL_SHARE * self->whole.amounts[SIDE_AFTER])
        g_array_append_val (spreads, spread);
    }
  g_array_sort (spreads, compare_numbers);
  self->typical_spread = spreads->len > 0 ? g_array_index (spreads, double, (spreads->len - 1) / 2) : 0;
}

/* With few runs, some of many functions agree by luck, so no function gets less than the typical spread. */
static Noise
measure_noise (const Tally *tally, const Runs *runs, const Counts *counts)
{
  const double inverse_runs = 1 / (double) runs->n_runs[SIDE_BEFORE] + 1 / (double) runs->n_runs[SIDE_AFTER];
  double freedom;
  Noise self = {
    .drift = pow (runs->drift, 2) * inverse_runs,
    .spread = fmax (measure_spread (tally, runs, &freedom), runs->typical_spread) * inverse_runs,
    .freedom = INFINITY,
  };
  double sum = self.drift + self.spread;

  for (Side side = 0; side < N_SIDES; side++)
    sum += counts->counts[side] > 0 ? 1 / counts->counts[side] : 0;
  if (freedom > 0 && self.spread > 0)
    self.freedom = freedom * pow (sum / self.spread, 2);
  return self;
}

/* Wallace's approximation: the normal score that is as rare as Student's t. */
static double
student_to_normal (double t, double freedom)
{
  return isinf (freedom) ? t
                         : (8 * freedom + 1) / (8 * freedom + 3) * sqrt (freedom * log1p (t * t / freedom));
}

static double
normal_to_student (double score, double freedom)
{
  return isinf (freedom)
             ? score
             : sqrt (freedom * expm1 (pow (score * (8 * freedom + 3) / (8 * freedom + 1), 2) / freedom));
}

/* The lower confidence bound on the mean of `side` divided by that of the other side. It is Wilson's bound on
 * the split of the counts, which also holds if the other side has none, widened by the noise between runs. */
static double
get_least_ratio (const Counts *counts, const Noise *noise, Side side)
{
  const Side other = side == SIDE_BEFORE ? SIDE_AFTER : SIDE_BEFORE;
  const double own = counts->counts[side];
  const double rest = counts->counts[other];

  if (own <= 0)
    return 0;

  const double t = normal_to_student (RANGE_SCORE, noise->freedom);
  const double reach = t * sqrt (own * rest / (own + rest) + t * t / 4);
  const double odds = fmax (own + t * t / 2 - reach, 0) / (rest + t * t / 2 + reach);
  const double estimate = rest > 0 ? own / rest : odds;
  const double margin = hypot (log (estimate / odds), t * sqrt (noise->drift + noise->spread));

  return odds > 0 ? estimate * exp (-margin) * counts->grains[side] / counts->grains[other] : 0;
}

static double
get_chance (double score)
{
  return erfc (score / G_SQRT2);
}

static void
judge (Change *self, const Tally *tally, const Runs *runs, const double wholes[N_SIDES])
{
  const double before = self->amounts[SIDE_BEFORE];
  const double after = self->amounts[SIDE_AFTER];
  const double share = (before + after) / (wholes[SIDE_BEFORE] + wholes[SIDE_AFTER]);
  const Counts counts = count (tally, runs);
  const Noise noise = measure_noise (tally, runs, &counts);
  const double deviance = get_deviance (&counts);

  self->ratio = before > 0 ? after / before : INFINITY;
  self->low = get_least_ratio (&counts, &noise, SIDE_AFTER);
  self->high = 1 / get_least_ratio (&counts, &noise, SIDE_BEFORE);
  if (deviance <= 0 || before == after)
    return;

  /* Approximates the squared logarithm of the ratio, but stays finite for a function that is new or gone. */
  const double squared_gap = 2 * pow (after - before, 2) / (before * before + after * after);
  const double sampled_score = 1 / sqrt (1 / deviance + noise.drift / squared_gap);

  self->score =
      student_to_normal (1 / sqrt (1 / deviance + (noise.drift + noise.spread) / squared_gap), noise.freedom);
  self->is_real =
      fabs (after - before) >= LEAST_SHARE * fmax (wholes[SIDE_BEFORE], wholes[SIDE_AFTER]) &&
      fabs (after - before) >= LEAST_SAMPLES * counts.grains[after > before ? SIDE_AFTER : SIDE_BEFORE] &&
      get_chance (sampled_score) < FALSE_ALARM_RATE * share &&
      get_chance (self->score) < SPREAD_FALSE_ALARM_RATE * share;
}

Change
change_measure (const Tally *tally, const Runs *runs)
{
  Change self = { .ratio = 1, .low = 1, .high = 1 };
  double wholes[N_SIDES];

  for (Side side = 0; side < N_SIDES; side++)
    {
      wholes[side] = runs->whole.amounts[side] / (double) runs->n_runs[side];
      self.amounts[side] = tally->amounts[side] / (double) runs->n_runs[side];
      self.percents[side] = wholes[side] > 0 ? 100 * self.amounts[side] / wholes[side] : 0;
    }

  /* The variance is zero only for an amount of 0 or a share of 100%. */
  if (tally->variances[SIDE_BEFORE] + tally->variances[SIDE_AFTER] > 0 ||
      self.amounts[SIDE_BEFORE] != self.amounts[SIDE_AFTER])
    judge (&self, tally, runs, wholes);
  return self;
}

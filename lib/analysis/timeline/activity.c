#include "lib/analysis/timeline/activity.h"

#include <math.h>

#include "lib/analysis/sample-iter.h"

typedef struct
{
  Activity *activity;
  const Recording *recording;
  const Tracks *tracks;
} Binning;

typedef struct
{
  Lane *process; /* either may be NULL */
  Lane *thread;
} ThreadLanes;

int64_t
round_step_ns (int64_t least_ns)
{
  int64_t decade = 1;

  while (decade * 5 < least_ns && decade < INT64_MAX / 50)
    decade *= 10;
  return decade >= least_ns ? decade : decade * 2 >= least_ns ? decade * 2 : decade * 5;
}

const Lane *
activity_get_lane (const Activity *self, uint32_t row)
{
  return row >= self->first_row && row - self->first_row < self->n_rows ? &self->lanes[row - self->first_row]
                                                                        : NULL;
}

uint32_t
activity_find_bin (const Activity *self, int64_t time_ns)
{
  if (time_ns < self->from_ns || (time_ns - self->from_ns) / self->bin_ns >= self->n_bins)
    return ID_NONE;
  return (uint32_t) ((time_ns - self->from_ns) / self->bin_ns);
}

static const Track *
get_track (const Binning *binning, uint32_t lane)
{
  return &g_array_index (binning->tracks->rows, Track, binning->activity->first_row + lane);
}

/* The bin of a timestamp; negative or past the last bin if it is outside the window. */
static int64_t
time_to_bin (const Binning *binning, int64_t time_ns)
{
  const int64_t offset_ns = tracks_place_time (binning->tracks, time_ns) - binning->activity->from_ns;

  return offset_ns < 0 ? -1 : offset_ns / binning->activity->bin_ns;
}

static inline void
add_weight (Lane *lane, size_t bin, double weight, bool is_match)
{
  if (lane == NULL)
    return;
  lane->values[bin] += weight;
  if (is_match)
    lane->matches[bin] += weight;
}

static void
bin_run (const Binning *binning, const SampleRun *run, const ThreadLanes *lanes, const bool *matches)
{
  const Activity *activity = binning->activity;
  const uint64_t from_ns = (uint64_t) binning->tracks->origin_ns + (uint64_t) activity->from_ns;
  const uint64_t bin_ns = (uint64_t) activity->bin_ns;
  uint64_t bin = 0;

  for (size_t i = 0; i < run->length; i++)
    {
      const uint64_t offset_ns = (uint64_t) run->times_ns[i] - from_ns;

      /* Most samples fall in the same bin as the previous sample, which saves a division. */
      if (offset_ns - bin * bin_ns >= bin_ns)
        bin = offset_ns / bin_ns;
      if (bin >= activity->n_bins)
        continue;

      const double weight = run->weights != NULL ? (double) run->weights[i] : 1;
      const bool is_match = matches != NULL && matches[run->stacks[i]];
      add_weight (lanes[run->threads[i]].process, bin, weight, is_match);
      add_weight (lanes[run->threads[i]].thread, bin, weight, is_match);
    }
}

static void
bin_samples (const Binning *binning, const Search *search)
{
  const Activity *activity = binning->activity;
  const Samples *samples = recording_get_samples (binning->recording, binning->tracks->measure.id);
  g_autoptr (SampleIter) iter = sample_iter_new (binning->recording, binning->tracks->subject);
  const size_t length = samples_get_length (samples);
  g_autofree ThreadLanes *lanes = g_new0 (ThreadLanes, recording_get_n_threads (binning->recording));
  g_autofree bool *matches = search != NULL ? search_match_stacks (search, binning->recording) : NULL;

  for (uint32_t i = 0; i < activity->n_rows; i++)
    {
      const Track *track = get_track (binning, i);
      Lane *lane = &activity->lanes[i];

      if (track->n_threads > 0 && search != NULL)
        lane->matches = g_new0 (double, activity->n_bins);
      for (const ThreadId *thread = track->threads;
           thread != NULL && thread < track->threads + track->n_threads; thread++)
        *(track->type == TRACK_PROCESS ? &lanes[*thread].process : &lanes[*thread].thread) = lane;
    }
  if (!sample_iter_is_plain (iter))
    {
      Pick pick;
      const Sample *one = &pick.sample;
      const SampleRun run = { 1, &one->thread, &one->stack, &one->time_ns, &one->weight, 0, 0 };

      while (sample_iter_next (iter, &pick))
        bin_run (binning, &run, lanes, matches);
      return;
    }
  for (size_t first = 0; first < length; first += BLOCK_ITEMS)
    {
      const SampleRun run = samples_get_run (samples, first, length);

      if (time_to_bin (binning, run.latest_ns) >= 0 &&
          time_to_bin (binning, run.earliest_ns) < activity->n_bins)
        bin_run (binning, &run, lanes, matches);
    }
}

/* Each mark adds 1 at its first bin and subtracts 1 after its last, and a running sum gives the counts. So a
 * long mark costs no more than a short one. */
static void
bin_marks (const Binning *binning, const Track *track, Lane *lane)
{
  const int64_t n_bins = binning->activity->n_bins;
  const size_t n_marks = MIN (recording_get_n_marks (binning->recording), ID_NONE);
  const char *group = recording_get_mark (binning->recording, track->id)->group;
  g_autofree int64_t *end_bins =
      g_new0 (int64_t, n_bins); /* end bin of the longest mark that starts in each bin */

  lane->marks = g_new0 (uint32_t, n_bins);
  for (uint32_t i = 0; i < n_marks; i++)
    {
      const Mark *mark = recording_get_mark (binning->recording, i);
      int64_t end_ns;

      if (track->type == TRACK_MARK_GROUP && mark->group != group)
        continue;
      if (__builtin_add_overflow (mark->start_ns, MAX (mark->duration_ns, 1) - 1, &end_ns))
        end_ns = INT64_MAX;

      const int64_t first = MAX (time_to_bin (binning, mark->start_ns), 0);
      const int64_t end = MIN (time_to_bin (binning, end_ns) + 1, n_bins);
      if (first >= end)
        continue;
      lane->values[first]++;
      if (end < n_bins)
        lane->values[end]--;
      if (end > end_bins[first])
        {
          end_bins[first] = end;
          lane->marks[first] = i;
        }
    }

  /* Each bin refers to the most recently started mark among those that cover it. */
  for (int64_t bin = 1; bin < n_bins; bin++)
    lane->values[bin] += lane->values[bin - 1];
  for (int64_t bin = n_bins - 1; bin >= 0; bin--)
    for (int64_t first = bin; first >= 0 && lane->values[bin] > 0; first--)
      if (end_bins[first] > bin)
        {
          lane->marks[bin] = lane->marks[first];
          break;
        }
}

typedef struct
{
  Lane *lane;
  int64_t bin;   /* of the latest value */
  double latest; /* which holds until the next */
} CounterState;

static void
hold_value (CounterState *state, int64_t until_bin)
{
  while (state->bin + 1 < until_bin)
    state->lane->values[++state->bin] = state->latest;
}

static void
bin_counters (const Binning *binning)
{
  const Activity *activity = binning->activity;
  const size_t n_values = recording_get_n_counter_values (binning->recording);
  const uint32_t n_counters = recording_get_n_counters (binning->recording);
  g_autofree CounterState *states = g_new0 (CounterState, n_counters);
  bool has_any = false;

  for (uint32_t i = 0; i < activity->n_rows; i++)
    if (get_track (binning, i)->type == TRACK_COUNTER)
      {
        states[get_track (binning, i)->id] = (CounterState){ &activity->lanes[i], -1, NAN };
        has_any = true;
      }
  for (size_t i = 0; i < n_values && has_any; i++)
    {
      const CounterValue *value = recording_get_counter_value (binning->recording, i);
      CounterState *state = &states[value->counter];
      const int64_t bin = time_to_bin (binning, value->time_ns);

      if (state->lane == NULL || bin >= activity->n_bins || !isfinite (value->value))
        continue;
      hold_value (state, bin);
      if (bin >= 0)
        state->lane->values[bin] =
            bin > state->bin ? value->value : fmax (state->lane->values[bin], value->value);
      state->bin = MAX (state->bin, bin);
      state->latest = value->value;
    }
  for (CounterId id = 0; id < n_counters; id++)
    if (states[id].lane != NULL)
      hold_value (&states[id], activity->n_bins);
}

static void
bin_losses (const Binning *binning)
{
  Activity *activity = binning->activity;
  const size_t n_losses = recording_get_n_losses (binning->recording);

  for (size_t i = 0; i < n_losses; i++)
    {
      const Loss *loss = recording_get_loss (binning->recording, i);
      const int64_t bin = time_to_bin (binning, loss->time_ns);

      if ((loss->reason == LOSS_LOST || loss->reason == LOSS_THROTTLED || loss->reason == LOSS_OTHER) &&
          loss->time_ns != TIME_UNKNOWN && bin >= 0 && bin < activity->n_bins)
        {
          activity->lost[bin] += loss->n_samples;
          activity->n_lost += loss->n_samples;
        }
    }
}

/* Tracks of one type share a scale, so that they can be compared; each counter has its own. */
static void
scale_lanes (const Binning *binning)
{
  const Activity *activity = binning->activity;
  double ceilings[N_TRACK_TYPES] = { 0 };

  for (uint32_t i = 0; i < activity->n_rows; i++)
    {
      Lane *lane = &activity->lanes[i];
      const TrackType type = get_track (binning, i)->type;

      for (uint32_t bin = 0; bin < activity->n_bins; bin++)
        {
          lane->floor = fmin (lane->floor, lane->values[bin]);
          lane->ceiling = fmax (lane->ceiling, lane->values[bin]);
        }
      ceilings[type] = fmax (ceilings[type], lane->ceiling);
    }
  for (uint32_t i = 0; i < activity->n_rows; i++)
    if (get_track (binning, i)->type != TRACK_COUNTER)
      activity->lanes[i].ceiling = ceilings[get_track (binning, i)->type];
}

/* The minimum bin length: with bins shorter than the sampling period, some would be empty. */
static int64_t
get_period_ns (const Recording *recording, KindId kind)
{
  const int64_t rate_hz = recording_find_number (recording, FACT_RATE_HZ);

  return rate_hz > 0 && kind == recording_find_kind (recording, "cpu") ? NS_PER_SECOND / rate_hz : 1;
}

Activity *
activity_new (const Recording *recording,
              const Tracks *tracks,
              const ActivityWindow *window,
              const Search *search)
{
  Activity *self = g_new0 (Activity, 1);
  const Binning binning = { self, recording, tracks };
  const int64_t from_ns = CLAMP (window->from_ns, 0, tracks->duration_ns - 1);
  const int64_t to_ns = CLAMP (window->to_ns, from_ns + 1, tracks->duration_ns);
  const int64_t least_ns = (to_ns - from_ns - 1) / MAX (window->max_bins, 2) + 1;

  self->bin_ns = round_step_ns (MAX (least_ns, get_period_ns (recording, tracks->measure.id)));
  self->from_ns = from_ns - from_ns % self->bin_ns;
  self->n_bins = (uint32_t) ((to_ns - self->from_ns - 1) / self->bin_ns + 1);
  self->first_row = MIN (window->first_row, tracks->rows->len);
  self->n_rows = MIN (window->n_rows, tracks->rows->len - self->first_row);
  self->lanes = g_new0 (Lane, self->n_rows);
  self->lost = g_new0 (uint64_t, self->n_bins);

  for (uint32_t i = 0; i < self->n_rows; i++)
    {
      const Track *track = get_track (&binning, i);

      self->lanes[i].values = g_new0 (double, self->n_bins);
      if (track->type == TRACK_MARKS || track->type == TRACK_MARK_GROUP)
        bin_marks (&binning, track, &self->lanes[i]);
    }
  if (tracks->threads->len > 0 && !tracks_show_states (tracks))
    bin_samples (&binning, search);
  bin_counters (&binning);
  bin_losses (&binning);
  scale_lanes (&binning);
  return self;
}

void
activity_free (Activity *self)
{
  if (self == NULL)
    return;
  for (uint32_t i = 0; i < self->n_rows; i++)
    {
      g_free (self->lanes[i].values);
      g_free (self->lanes[i].matches);
      g_free (self->lanes[i].marks);
    }
  g_free (self->lanes);
  g_free (self->lost);
  g_free (self);
}

#include "lib/analysis/timeline/thread-states.h"

#include <inttypes.h>

#include "lib/analysis/long-waits.h"
#include "lib/analysis/sample-iter.h"
#include "lib/util/input-limits.h"

/* Time is summed in one channel for each state, and one for search matches. The STATE_RUNNING channel holds
 * the threads' whole lifetimes until finish_row() subtracts the waits. */
enum
{
  CHANNEL_MATCHES = STATE_OTHER + 1,
  N_CHANNELS,
};

/* A span updates only its first and last bin, so a long span costs no more than a short one. */
typedef struct
{
  double partial_ns[N_CHANNELS];
  int32_t n_begun[N_CHANNELS]; /* spans that start in this bin, minus those that end in it */
} Sums;

typedef struct
{
  size_t index;
  int64_t weight_ns; /* 0 if there is none */
  uint32_t last_bin;
} Longest;

typedef struct
{
  Sums *sums;
  StateBin *bins;
  Longest *longest; /* the longest wait in each bin; NULL unless the row has one thread */
} Row;

typedef struct
{
  Row *rows[2]; /* the process's row and the thread's row; either may be NULL */
  int64_t first_ns;
  int64_t last_ns;
} ThreadInfo;

struct ThreadStates
{
  const Recording *recording;
  const Tracks *tracks;
  const Activity *activity;
  const Samples *waits;
  LongWaits *long_waits;
  Row *rows;
};

const char *
thread_state_get_title (ThreadState state)
{
  static const char *const titles[] = { "Running", "Runnable", "Blocked", "Sleeping", "Other" };

  return titles[state];
}

/* The part of a span that is in the window, counted from the window's start. */
typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  uint32_t first_bin;
  uint32_t last_bin;
} Span;

static bool
clip_span (const ThreadStates *self, int64_t from_ns, int64_t to_ns, Span *span)
{
  const Activity *activity = self->activity;
  const int64_t origin_ns = self->tracks->origin_ns + activity->from_ns;

  span->from_ns = MAX (from_ns - origin_ns, 0);
  span->to_ns = MIN (to_ns - origin_ns, activity->n_bins * activity->bin_ns);
  if (span->from_ns >= span->to_ns)
    return false;
  span->first_bin = (uint32_t) (span->from_ns / activity->bin_ns);
  span->last_bin = span->to_ns <= (span->first_bin + 1) * activity->bin_ns
                       ? span->first_bin
                       : (uint32_t) ((span->to_ns - 1) / activity->bin_ns);
  return true;
}

static void
add_span (const ThreadStates *self, const ThreadInfo *thread, int channel, int64_t from_ns, int64_t to_ns)
{
  const int64_t bin_ns = self->activity->bin_ns;
  Span span;

  if (!clip_span (self, from_ns, to_ns, &span))
    return;
  for (size_t i = 0; i < G_N_ELEMENTS (thread->rows); i++)
    if (thread->rows[i] != NULL)
      {
        Sums *sums = thread->rows[i]->sums;

        sums[span.first_bin].partial_ns[channel] -= (double) (span.from_ns - span.first_bin * bin_ns);
        sums[span.first_bin].n_begun[channel]++;
        sums[span.last_bin].partial_ns[channel] += (double) (span.to_ns - span.last_bin * bin_ns);
        sums[span.last_bin].n_begun[channel]--;
      }
}

static void
note_longest (
    const ThreadStates *self, const ThreadInfo *thread, size_t index, int64_t from_ns, int64_t to_ns)
{
  Span span;

  if (!clip_span (self, from_ns, to_ns, &span))
    return;
  for (size_t i = 0; i < G_N_ELEMENTS (thread->rows); i++)
    if (thread->rows[i] != NULL && thread->rows[i]->longest != NULL &&
        thread->rows[i]->longest[span.first_bin].weight_ns < to_ns - from_ns)
      thread->rows[i]->longest[span.first_bin] = (Longest){ index, to_ns - from_ns, span.last_bin };
}

static void
widen (ThreadInfo *thread, int64_t from_ns, int64_t to_ns)
{
  thread->first_ns = MIN (thread->first_ns, from_ns);
  thread->last_ns = MAX (thread->last_ns, to_ns);
}

static void
add_waits (const ThreadStates *self, size_t length, ThreadInfo *threads, const bool *matches)
{
  Catalog *catalog = recording_get_catalog (self->recording);
  const char *blocked = catalog_intern_text (catalog, WAIT_BLOCKED);
  const char *sleeping = catalog_intern_text (catalog, WAIT_SLEEPING);
  const char *stopped = catalog_intern_text (catalog, WAIT_STOPPED);
  const char *preempted = catalog_intern_text (catalog, WAIT_PREEMPTED);
  const char *runnable = catalog_intern_text (catalog, WAIT_RUNNABLE);
  const char *running = catalog_intern_text (catalog, WAIT_RUNNING); /* in a `wall` that was exported */

  for (size_t i = 0; i < length; i++)
    {
      const Sample sample = samples_get (self->waits, i);
      ThreadInfo *thread = &threads[sample.thread];

      if (thread->rows[0] == NULL && thread->rows[1] == NULL)
        continue;

      const char *state = samples_get_extra (self->waits, i, WAIT_EXTRA_STATE).text;
      const int64_t weight_ns = (int64_t) MIN (sample.weight, LIMIT_TIME_NS);
      const int64_t end_ns = sample.time_ns + weight_ns;
      const int64_t runnable_ns = state == preempted || state == runnable
                                      ? weight_ns
                                      : samples_get_extra (self->waits, i, WAIT_EXTRA_RUNNABLE_NS).number;
      const int64_t woken_ns = end_ns - CLAMP (runnable_ns, 0, weight_ns);
      const ThreadState asleep =
          state == sleeping || state == stopped || state == NULL ? STATE_SLEEPING : STATE_OTHER;

      widen (thread, sample.time_ns, end_ns);
      if (state == running)
        continue;
      add_span (self, thread, state == blocked ? STATE_BLOCKED : asleep, sample.time_ns, woken_ns);
      add_span (self, thread, STATE_RUNNABLE, woken_ns, end_ns);
      if (matches != NULL && matches[sample.stack])
        add_span (self, thread, CHANNEL_MATCHES, sample.time_ns, end_ns);
      note_longest (self, thread, i, sample.time_ns, end_ns);
    }
}

static void
add_lifetimes (
    const ThreadStates *self, const Measure *cpu, size_t length, ThreadInfo *threads, uint32_t n_threads)
{
  for (size_t first = 0; first < length; first += BLOCK_ITEMS)
    {
      const SampleRun run = samples_get_run (recording_get_samples (self->recording, cpu->id), first, length);

      for (size_t i = 0; i < run.length; i++)
        widen (&threads[run.threads[i]], run.times_ns[i], run.times_ns[i]);
    }
  for (ThreadId id = 0; id < n_threads; id++)
    if (threads[id].first_ns <= threads[id].last_ns)
      {
        const RecordedThread thread = recording_get_thread (self->recording, id);

        widen (&threads[id], thread.start_ns != TIME_UNKNOWN ? thread.start_ns : INT64_MAX, thread.end_ns);
        add_span (self, &threads[id], STATE_RUNNING, threads[id].first_ns, threads[id].last_ns);
      }
}

static void
finish_row (const Activity *activity, Row *row)
{
  int64_t n_covering[N_CHANNELS] = { 0 };

  row->bins = g_new (StateBin, activity->n_bins);
  for (uint32_t bin = 0; bin < activity->n_bins; bin++)
    {
      double times_ns[N_CHANNELS];
      double waiting_ns = 0;

      for (int channel = 0; channel < N_CHANNELS; channel++)
        {
          n_covering[channel] += row->sums[bin].n_begun[channel];
          times_ns[channel] =
              (double) n_covering[channel] * (double) activity->bin_ns + row->sums[bin].partial_ns[channel];
        }
      for (ThreadState state = STATE_RUNNABLE; state <= STATE_OTHER; state++)
        waiting_ns += times_ns[state];
      times_ns[STATE_RUNNING] = MAX (times_ns[STATE_RUNNING] - waiting_ns, 0);
      for (ThreadState state = 0; state <= STATE_OTHER; state++)
        row->bins[bin].shares[state] =
            (float) (times_ns[state] / MAX (times_ns[STATE_RUNNING] + waiting_ns, (double) activity->bin_ns));
      row->bins[bin].has_match = times_ns[CHANNEL_MATCHES] > 0;
      if (row->longest != NULL && bin > 0 && row->longest[bin - 1].last_bin >= bin &&
          row->longest[bin].last_bin <= bin && row->longest[bin - 1].weight_ns > row->longest[bin].weight_ns)
        row->longest[bin] = row->longest[bin - 1];
    }
  g_clear_pointer (&row->sums, g_free);
}

static ThreadInfo *
make_rows (const ThreadStates *self, uint32_t n_threads)
{
  const Activity *activity = self->activity;
  ThreadInfo *threads = g_new (ThreadInfo, n_threads);

  for (ThreadId id = 0; id < n_threads; id++)
    threads[id] = (ThreadInfo){ .first_ns = INT64_MAX, .last_ns = INT64_MIN };
  for (uint32_t i = 0; i < activity->n_rows; i++)
    {
      const Track *track = &g_array_index (self->tracks->rows, Track, activity->first_row + i);

      self->rows[i].sums = track->n_threads > 0 ? g_new0 (Sums, activity->n_bins) : NULL;
      self->rows[i].longest = track->n_threads == 1 ? g_new0 (Longest, activity->n_bins) : NULL;
      for (uint32_t member = 0; member < track->n_threads; member++)
        threads[track->threads[member]].rows[track->is_part] = &self->rows[i];
    }
  return threads;
}

ThreadStates *
thread_states_new (const Recording *recording,
                   const Tracks *tracks,
                   const Activity *activity,
                   const Search *search)
{
  const Measure wait =
      tracks_show_states (tracks) ? tracks->measure : measure_find (recording, kind_wait.name);
  const Measure cpu = measure_find (recording, kind_cpu.name);

  if (!measure_is_waiting (&wait))
    return NULL;

  ThreadStates *self = g_new (ThreadStates, 1);
  const Samples *waits = recording_get_samples (recording, wait.id);
  const size_t n_waits = samples_get_length (waits);
  const size_t n_running = cpu.id != ID_NONE && cpu.kind->flags & KIND_HAS_TIME
                               ? samples_get_length (recording_get_samples (recording, cpu.id))
                               : 0;
  const uint32_t n_threads = recording_get_n_threads (recording);
  g_autofree bool *matches = search != NULL ? search_match_stacks (search, recording) : NULL;

  *self = (ThreadStates){
    recording, tracks, activity, waits, long_waits_new (waits, n_waits), g_new0 (Row, activity->n_rows),
  };

  g_autofree ThreadInfo *threads = make_rows (self, n_threads);

  add_waits (self, n_waits, threads, matches);
  add_lifetimes (self, &cpu, n_running, threads, n_threads);
  for (uint32_t i = 0; i < activity->n_rows; i++)
    if (self->rows[i].sums != NULL)
      finish_row (activity, &self->rows[i]);
  return self;
}

void
thread_states_free (ThreadStates *self)
{
  if (self == NULL)
    return;
  for (uint32_t i = 0; i < self->activity->n_rows; i++)
    {
      g_free (self->rows[i].bins);
      g_free (self->rows[i].longest);
    }
  g_free (self->rows);
  long_waits_free (self->long_waits);
  g_free (self);
}

const StateBin *
thread_states_get_bins (const ThreadStates *self, uint32_t row)
{
  return activity_get_lane (self->activity, row) != NULL ? self->rows[row - self->activity->first_row].bins
                                                         : NULL;
}

static void
append_thread (GString *text, const char *role, const char *name, int64_t tid, const char *for_zero)
{
  if (tid == 0)
    g_string_append_printf (text, "\n%s %s", role, for_zero);
  else if (tid > 0)
    g_string_append_printf (text, "\n%s %s%sthread %" PRId64, role, name != NULL ? name : "",
                            name != NULL ? ", " : "", tid);
}

static void
append_wait (GString *text, const ThreadStates *self, size_t index)
{
  const Samples *waits = self->waits;
  const WaitParts parts = long_waits_find (self->long_waits, index);
  const Sample last = samples_get (waits, parts.last);
  const char *state = samples_get_extra (waits, parts.first, WAIT_EXTRA_STATE).text;
  const int64_t count = samples_get_extra (waits, parts.last, WAIT_EXTRA_COUNT).number;
  const int64_t runnable_ns = samples_get_extra (waits, parts.last, WAIT_EXTRA_RUNNABLE_NS).number;
  g_autofree char *length = kind_describe_weight (
      &kind_wait, (uint64_t) (last.time_ns - samples_get (waits, parts.first).time_ns) + last.weight);

  if (count > 1)
    g_string_append_printf (text, "\n%" PRId64 " short waits of %s in all", count, length);
  else
    g_string_append_printf (text, "\nA wait of %s, %s", length, state != NULL ? state : FIELD_UNKNOWN);
  if (runnable_ns > 0 && g_strcmp0 (state, WAIT_PREEMPTED) != 0)
    {
      g_autofree char *runnable = kind_describe_weight (&kind_wait, (uint64_t) runnable_ns);

      g_string_append_printf (text, ", runnable for the last %s", runnable);
    }
  append_thread (text, "Next on its CPU:", samples_get_extra (waits, parts.first, WAIT_EXTRA_NEXT).text,
                 samples_get_extra (waits, parts.first, WAIT_EXTRA_NEXT_TID).number, "nobody");
  append_thread (text, "Woken by", samples_get_extra (waits, parts.last, WAIT_EXTRA_WAKER).text,
                 samples_get_extra (waits, parts.last, WAIT_EXTRA_WAKER_TID).number, "an interrupt");
}

char *
thread_states_describe (const ThreadStates *self, uint32_t row, uint32_t bin)
{
  const StateBin *bins = thread_states_get_bins (self, row);
  g_autoptr (GString) text = g_string_new (NULL);

  for (ThreadState state = 0; state <= STATE_OTHER && bins != NULL; state++)
    if (bins[bin].shares[state] > 0)
      g_string_append_printf (text, "%s%s %s%.0f%%", text->len > 0 ? ", " : "",
                              thread_state_get_title (state), bins[bin].shares[state] < 0.005 ? "<" : "",
                              MAX (100 * (double) bins[bin].shares[state], 1));
  if (text->len == 0)
    return NULL;

  const Longest *longest = self->rows[row - self->activity->first_row].longest;

  if (longest != NULL && longest[bin].weight_ns > 0)
    append_wait (text, self, longest[bin].index);
  return g_string_free (g_steal_pointer (&text), FALSE);
}

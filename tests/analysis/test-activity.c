#include "lib/analysis/timeline/activity.h"
#include "tests/support/sketch.h"
#include "tests/support/testing.h"

/* A recording of one second. `server` runs on thread 10 throughout and on thread 11 in the second half.
 * `client` runs for the first tenth. */
static Recording *
record_two_processes (void)
{
  Recording *recording = sketch_new (NULL);
  const ThreadId client = sketch_add_thread (recording, "client", 20, 20);
  const ThreadId first = sketch_add_thread (recording, "server", 10, 10);
  const ThreadId second = sketch_add_thread (recording, "server", 10, 11);

  sketch_add_thread (recording, "idle", 30, 30);
  for (int ms = 0; ms < 1000; ms++)
    {
      sketch_add_sample (recording, first, ms, "main;serve", 1);
      if (ms >= 500)
        sketch_add_sample (recording, second, ms, ms < 700 ? "worker;Compress;copy" : "worker", 1);
      if (ms < 100)
        sketch_add_sample (recording, client, ms, "main;ask", 1);
    }
  return recording;
}

static const Track *
track_at (const Tracks *tracks, uint32_t row)
{
  ck_assert_uint_lt (row, tracks->rows->len);
  return &g_array_index (tracks->rows, Track, row);
}

/* The tracks, with every row expanded. */
static Tracks *
list_opened (const Recording *recording)
{
  g_autoptr (GArray) opened = g_array_new (false, false, sizeof (uint64_t));
  g_autoptr (Tracks) closed = tracks_new (recording, NULL, opened);

  for (uint32_t row = 0; row < closed->rows->len; row++)
    g_array_append_vals (opened, &(uint64_t){ track_get_key (track_at (closed, row)) }, 1);
  return tracks_new (recording, NULL, opened);
}

static const char *
print_bins (const Activity *activity, const double *values)
{
  const char *text = textf ("%g", values[0]);

  for (uint32_t bin = 1; bin < activity->n_bins; bin++)
    text = textf ("%s %g", text, values[bin]);
  return text;
}

static const char *
lane_of (const Activity *activity, uint32_t row)
{
  return print_bins (activity, activity_get_lane (activity, row)->values);
}

static Activity *
bin_tenths (const Recording *recording, const Tracks *tracks, const Search *search)
{
  return activity_new (recording, tracks, &(ActivityWindow){ 0, INT64_MAX, 10, 0, 100 }, search);
}

START_TEST (processes_with_samples_come_busiest_first)
{
  g_autoptr (Recording) recording = record_two_processes ();
  RecordedProcess client = recording_get_process (recording, 0);

  client.end_ns = SKETCH_ORIGIN_NS + 100 * NS_PER_MS;
  recording_update_process (recording, 0, &client);

  g_autoptr (Tracks) tracks = list_opened (recording);

  ck_assert_uint_eq (tracks->rows->len, 4);
  ck_assert_str_eq (track_at (tracks, 0)->detail, "server --quick");
  ck_assert_uint_eq (track_at (tracks, 0)->weight, 1500);
  ck_assert_int_eq (track_at (tracks, 0)->end_ns, tracks->duration_ns);
  ck_assert_int_eq (track_at (tracks, 1)->number, 10);
  ck_assert_int_eq (track_at (tracks, 2)->number, 11);
  ck_assert_str_eq (track_at (tracks, 3)->name, "client");
  ck_assert_int_eq (track_at (tracks, 3)->end_ns, 100 * NS_PER_MS);
  ck_assert (!track_at (tracks, 3)->can_open);
}
END_TEST

START_TEST (samples_matches_and_losses_fall_where_they_happened)
{
  g_autoptr (Recording) recording = record_two_processes ();
  g_autoptr (Profile) profile = sketch_profile (recording);
  g_autoptr (Search) search = search_new (profile, "compress");

  recording_add_loss (recording, &(Loss){ LOSS_LOST, 0, SKETCH_ORIGIN_NS + 350 * NS_PER_MS, 9, 7 });

  g_autoptr (Tracks) tracks = list_opened (recording);
  g_autoptr (Activity) activity = bin_tenths (recording, tracks, search);

  ck_assert_str_eq (lane_of (activity, 0), "100 100 100 100 100 200 200 200 200 200");
  ck_assert_str_eq (lane_of (activity, 2), "0 0 0 0 0 100 100 100 100 100");
  ck_assert_str_eq (lane_of (activity, 3), "100 0 0 0 0 0 0 0 0 0");
  ck_assert_str_eq (print_bins (activity, activity->lanes[0].matches), "0 0 0 0 0 100 100 0 0 0");
  ck_assert_double_eq (activity->lanes[3].ceiling, 200);
  ck_assert_uint_eq (activity->lost[3], 7);
  ck_assert_uint_eq (activity->n_lost, 7);
}
END_TEST

START_TEST (only_the_window_is_binned)
{
  g_autoptr (Recording) recording = sketch_new (NULL);

  for (int32_t tid = 1; tid <= 2000; tid++)
    sketch_add_sample (recording, sketch_add_thread (recording, "many", 1, tid), tid, "work", 1);

  g_autoptr (Tracks) tracks = list_opened (recording);
  const ActivityWindow window = { 1495 * NS_PER_MS, 1525 * NS_PER_MS, 4, 1500, 20 };
  g_autoptr (Activity) activity = activity_new (recording, tracks, &window, NULL);

  ck_assert_uint_eq (tracks->rows->len, 2001);
  ck_assert_int_eq (activity->from_ns, 1490 * NS_PER_MS);
  ck_assert_ptr_null (activity_get_lane (activity, 1499));
  ck_assert_ptr_null (activity_get_lane (activity, 1520));
  ck_assert_str_eq (lane_of (activity, 1510), "0 0 1 0");
  ck_assert_uint_eq (activity_find_bin (activity, 1529 * NS_PER_MS), 3);
  ck_assert_uint_eq (activity_find_bin (activity, 1530 * NS_PER_MS), ID_NONE);
}
END_TEST

START_TEST (marks_last_and_counters_hold)
{
  g_autoptr (Recording) recording = record_two_processes ();
  const CounterId heat = recording_add_counter (recording, &(Counter){ .group = "Board", .name = "Heat" });
  const int64_t tenth = 100 * NS_PER_MS;

  recording_add_mark (recording,
                      &(Mark){ "Frames", "long", "", 10, 10, SKETCH_ORIGIN_NS + tenth, 4 * tenth });
  recording_add_mark (recording, &(Mark){ "Input", "key", "", 10, 10, SKETCH_ORIGIN_NS + 2 * tenth, 0 });
  recording_add_counter_value (recording, &(CounterValue){ heat, SKETCH_ORIGIN_NS + 2 * tenth, 70 });
  recording_add_counter_value (recording, &(CounterValue){ heat, SKETCH_ORIGIN_NS + 2 * tenth + 1, 50 });
  recording_add_counter_value (recording, &(CounterValue){ heat, SKETCH_ORIGIN_NS + 7 * tenth, -5 });

  g_autoptr (Tracks) tracks = list_opened (recording);
  g_autoptr (Activity) activity = bin_tenths (recording, tracks, NULL);

  ck_assert_str_eq (lane_of (activity, 0), "0 1 2 1 1 0 0 0 0 0");
  ck_assert_uint_eq (activity->lanes[0].marks[2], 1);
  ck_assert_uint_eq (activity->lanes[0].marks[3], 0);
  ck_assert_str_eq (track_at (tracks, 2)->name, "Input");
  ck_assert_str_eq (lane_of (activity, 2), "0 0 1 0 0 0 0 0 0 0");
  ck_assert_str_eq (lane_of (activity, 4), "nan nan 70 50 50 50 50 -5 -5 -5");
  ck_assert_double_eq (activity->lanes[4].floor, -5);
}
END_TEST

static uint64_t
count_selected (Recording *recording, const Selection *selection)
{
  g_autoptr (Profile) profile = profile_new (recording, selection);

  return profile_get_total (profile);
}

START_TEST (keeping_or_dropping_a_track_leaves_the_others_alone)
{
  g_autoptr (Recording) recording = record_two_processes ();
  g_autoptr (Tracks) tracks = list_opened (recording);
  g_autoptr (Selection) selection = selection_new ();
  const Track *server = track_at (tracks, 0), *worker = track_at (tracks, 2), *client = track_at (tracks, 3);

  track_set_selected (server, recording, selection, false);
  ck_assert_uint_eq (count_selected (recording, selection), 100);
  track_set_selected (worker, recording, selection, true);
  ck_assert_uint_eq (count_selected (recording, selection), 600);
  ck_assert_uint_eq (track_count_selected (server, recording, selection), 1);
  track_set_selected (server, recording, selection, true);
  ck_assert (selection_is_whole (selection));

  track_toggle_alone (worker, selection);
  ck_assert_uint_eq (count_selected (recording, selection), 500);
  track_set_selected (client, recording, selection, true);
  ck_assert_uint_eq (count_selected (recording, selection), 600);
  track_set_selected (worker, recording, selection, false);
  ck_assert_uint_eq (count_selected (recording, selection), 100);
  track_toggle_alone (client, selection);
  track_toggle_alone (client, selection);
  ck_assert (selection_is_whole (selection));
}
END_TEST

START_TEST (times_at_the_ends_of_the_clock_stay_within_the_bins)
{
  g_autoptr (Recording) recording = record_two_processes ();

  recording_cover_time (recording, INT64_MIN + 1);
  recording_cover_time (recording, INT64_MAX);
  recording_add_mark (recording, &(Mark){ "Odd", "endless", "", 1, 1, INT64_MAX - 1, 1 });

  g_autoptr (Tracks) tracks = list_opened (recording);
  g_autoptr (Activity) activity = bin_tenths (recording, tracks, NULL);

  ck_assert_int_gt (tracks->duration_ns, 0);
  ck_assert_uint_le (activity->n_bins, 11);
  ck_assert_double_eq (activity->lanes[0].values[activity->n_bins - 1], 1);
}
END_TEST

START_TEST (a_recording_without_times_has_no_tracks)
{
  g_autoptr (Profile) folded = profile_of ("main;work", NULL);
  g_autoptr (Recording) timed = record_two_processes ();

  ck_assert (!tracks_exist (profile_get_recording (folded), profile_get_kind_id (folded)));
  ck_assert (tracks_exist (timed, 0));
}
END_TEST

/* What the views and the writers do with a recording, however odd it is. */
#include "lib/analysis/file-calls.h"
#include "lib/analysis/flame.h"
#include "lib/analysis/quality/summary.h"
#include "lib/analysis/timeline/activity.h"
#include "tests/fuzz/targets.h"

enum
{
  N_COLUMNS = 64,
  N_ROWS = 8,
  MAX_WRITTEN_WEIGHT = 10000, /* some formats hold a sample for each unit */
};

static void
use_functions (Profile *profile)
{
  size_t n_functions;
  const FunctionCost *functions = profile_get_functions (profile, &n_functions);
  g_autoptr (BranchTree) callers = branch_tree_new (profile, FUNCTION_ID_EVERYTHING, BRANCHES_CALLERS);

  for (size_t i = 0; i < n_functions; i++)
    g_assert_true (functions[i].self <= functions[i].total &&
                   functions[i].total <= profile_get_total (profile));
  if (n_functions > 0)
    g_array_unref (profile_list_callers (profile, functions[0].function));
  g_array_unref (profile_list_processes (profile));
  flame_free (flame_new_top_down (profile, NULL, N_COLUMNS));
  flame_free (flame_new_bottom_up (callers, NULL, N_COLUMNS));
}

static void
use_timeline (const Recording *recording, const Selection *selection)
{
  g_autoptr (GArray) opened = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autoptr (Tracks) closed = tracks_new (recording, selection, opened);

  for (guint i = 0; i < closed->rows->len; i++)
    g_array_append_vals (opened, &(uint64_t){ track_get_key (&g_array_index (closed->rows, Track, i)) }, 1);

  g_autoptr (Tracks) tracks = tracks_new (recording, selection, opened);
  const ActivityWindow window = { 0, tracks->duration_ns, N_COLUMNS, 0, MIN (tracks->rows->len, N_ROWS) };

  activity_free (activity_new (recording, tracks, &window, NULL));
}

static void
use_writer (const Profile *profile, size_t choice)
{
  const Format *const *formats = formats_get_all ();
  const Format *format = formats[choice % g_strv_length ((char **) formats)];
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  g_autoptr (Output) output = output_new_for_bytes (bytes);

  if (format->write == NULL || (format->counts_samples && profile_get_total (profile) > MAX_WRITTEN_WEIGHT))
    return;
  if (!format_write (format, profile_get_recording (profile), profile_get_selection (profile), output,
                     NULL) ||
      !output_finish (output, NULL) || format != &format_stashprof)
    return;

  /* Any recording that was saved in our own format must open again. */
  g_autoptr (FileReader) reader = file_reader_new (&fuzz_machine);
  g_autoptr (Input) input = input_new_for_bytes (bytes->data, bytes->len);
  g_autoptr (GError) error = NULL;

  file_reader_read (reader, input, NULL, &error);
  g_assert_no_error (error);
}

void
fuzz_use_recording (Recording *recording, size_t choice)
{
  const uint32_t n_kinds = recording_get_n_kinds (recording);
  g_autoptr (Selection) selection = selection_new ();

  if (n_kinds > 1)
    selection->kind = g_strdup (samples_get_kind (recording_get_samples (recording, choice % n_kinds))->name);

  g_autoptr (Profile) profile = profile_new (recording, selection);
  g_autoptr (Profile) flat = profile_new_flat (recording, selection);

  g_assert_cmpuint (profile_get_total (flat), ==, profile_get_total (profile));
  use_functions (profile);
  g_array_unref (summary_new (profile));
  g_array_unref (file_calls_list (recording, selection));
  if (tracks_exist (recording, profile_get_kind_id (profile)))
    use_timeline (recording, selection);
  use_writer (profile, choice / MAX (n_kinds, 1));
}

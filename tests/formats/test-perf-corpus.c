/* Other people's perf.data files, against the figures that independent readers found in them. */
#include "lib/formats/perf/perf-data.h"
#include "tests/support/corpus.h"
#include "tests/support/random-recording.h"

static const char *
corpus_path (const char *name)
{
  return shared_path (textf ("corpus/perf-data/%s", name));
}

static void
check_facts (const CorpusFile *file, const Recording *recording)
{
  static const char *const facts[][2] = {
    { "hostname", FACT_HOSTNAME }, { "os release", FACT_KERNEL },  { "perf version", FACT_PERF_VERSION },
    { "arch", FACT_ARCH },         { "nrcpus online", FACT_CPUS }, { "nrcpus avail", FACT_CPUS_AVAILABLE },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (facts); i++)
    {
      const char *expected = corpus_find (file, "%s", facts[i][0]);
      const char *actual = recording_find_fact (recording, facts[i][1]);

      ck_assert_msg (g_strcmp0 (expected, actual) == 0, "%s: %s is %s, not %s", file->name, facts[i][0],
                     actual != NULL ? actual : "unknown", expected != NULL ? expected : "unknown");
    }
}

/* The table's name for an event; NULL after the last. */
static const char *
find_event_name (const CorpusFile *file, uint32_t event)
{
  const char *prefix = textf ("event %u (", event);

  for (guint i = 0; i < file->figures->len; i++)
    {
      const char *figure = g_ptr_array_index (file->figures, i);

      if (g_str_has_prefix (figure, prefix) && g_str_has_suffix (figure, "): samples"))
        return textf ("%.*s", (int) (strlen (figure) - strlen (prefix) - strlen ("): samples")),
                      figure + strlen (prefix));
    }
  return NULL;
}

/* Where a file has no name for an event, the table has its numbers, or perf's guess with modifiers. */
static void
check_name (const CorpusFile *file, const char *expected, const char *actual)
{
  const bool is_guess = g_str_has_suffix (expected, "H") || g_str_has_suffix (expected, ":HG");
  const char *plain = textf ("%.*s", (int) strcspn (expected, ":"), expected);

  if (g_str_has_prefix (expected, "cpu_core/"))
    ck_assert_str_eq (textf ("cpu_core/%s/", actual), expected);
  else if (!g_str_has_prefix (expected, "type ") && !g_str_equal (expected, actual))
    ck_assert_msg (is_guess && (g_str_equal (actual, plain) || g_str_equal (actual, textf ("cpu-%s", plain))),
                   "%s: %s is called %s", file->name, expected, actual);
}

static void
check_events (const CorpusFile *file, const Recording *recording)
{
  const bool is_group = corpus_find (file, "samples per event after expanding the group read") != NULL;
  KindId kind = 0;

  for (uint32_t event = 0; event < corpus_number (file, "events"); event++)
    {
      const char *name = find_event_name (file, event);

      ck_assert_ptr_nonnull (name);
      if (g_str_has_prefix (name, "dummy"))
        continue;

      /* It is merged into the cpu_core event before it, so that one's figures need this to be empty. */
      if (g_str_has_prefix (name, "cpu_atom/"))
        {
          corpus_assert (file, 0, "event %u (%s): samples", event, name);
          continue;
        }
      ck_assert_msg (kind < recording_get_n_kinds (recording), "%s lacks %s", file->name, name);

      const Samples *samples = recording_get_samples (recording, kind++);

      check_name (file, name, samples_get_kind (samples)->name);

      /* In both files with group reads, every counter of the group increases at every sample. */
      if (is_group)
        corpus_assert (file, samples_get_length (samples), "samples");
      else
        corpus_assert (file, samples_get_length (samples), "event %u (%s): samples", event, name);
      if (corpus_find (file, "event %u (%s): period sum", event, name) != NULL)
        corpus_assert (file, samples_get_weight (samples), "event %u (%s): period sum", event, name);
    }
  ck_assert_uint_eq (kind, recording_get_n_kinds (recording));
}

static void
check_losses (const CorpusFile *file, const Recording *recording)
{
  static const char *const figures[] = { "lost (sum over LOST records)",
                                         "lost (sum over LOST_SAMPLES records)" };
  uint64_t n_lost = 0;

  for (size_t i = 0; i < G_N_ELEMENTS (figures); i++)
    if (corpus_find (file, "%s", figures[i]) != NULL)
      n_lost += corpus_number (file, "%s", figures[i]);
  ck_assert_msg (recording_sum_losses (recording, LOSS_LOST).count == n_lost, "%s: wrong losses", file->name);
  ck_assert_msg (recording_sum_losses (recording, LOSS_UNPARSED).count == 0, "%s: unparsed records",
                 file->name);
  ck_assert_msg (!has_note (recording, "damaged") && !has_note (recording, "cut short") &&
                     !has_note (recording, "unknown type"),
                 "%s is taken to be damaged", file->name);
}

START_TEST (every_file_gives_its_figures)
{
  g_autoptr (GPtrArray) files = corpus_list ("perf-data");

  for (guint i = 0; i < files->len; i++)
    {
      const CorpusFile *file = g_ptr_array_index (files, i);
      g_autoptr (Recording) recording = recording_from_file (file->path, NULL);

      check_facts (file, recording);
      check_events (file, recording);
      check_losses (file, recording);
    }
}
END_TEST

/* A pattern for our folded line. simpleperf's starts with the thread, has parameters and marks after names,
 * and leaves out the frames of the Java runtime. */
static const char *
pattern_of_line (const char *line)
{
  const char *weight = strrchr (line, ' ');
  g_auto (GStrv) names = g_strsplit (textf ("%.*s", (int) (weight - line), line), ";", -1);
  const char *pattern = "";

  for (char **name = names + 1; *name != NULL; name++)
    pattern =
        textf ("%s*;%.*s", pattern, (int) strcspn (*name, "([<") - g_str_has_suffix (*name, "_[j]"), *name);
  return textf ("%s*", pattern);
}

START_TEST (simpleperfs_own_names_give_its_own_stacks)
{
  g_autoptr (Recording) recording =
      recording_from_file (corpus_path ("simpleperf-perf_with_jit_symbol.data"), NULL);
  const char *path = corpus_path ("expected/simpleperf-perf_with_jit_symbol.folded");
  g_auto (GStrv) expected =
      g_strsplit (shell_output ("sed 's/;void /;/g; s/;unknown/;/g' '%s'", path), "\n", -1);
  g_auto (GStrv) ours = g_strsplit (folded_of (recording, NULL), "\n", -1);
  g_autoptr (Profile) profile = profile_new (recording, NULL);
  uint64_t asleep = 0;

  ck_assert_uint_eq (g_strv_length (expected), 10);
  for (char **line = expected; *line != NULL; line++)
    {
      const char *pattern = pattern_of_line (*line);
      char **match = ours;

      while (*match != NULL && !g_pattern_match_simple (pattern, *match))
        match++;
      ck_assert_msg (*match != NULL, "no stack is like %s", pattern);
      if (strstr (*line, "java.lang.Thread.sleep") != NULL)
        asleep += g_ascii_strtoull (strrchr (*line, ' '), NULL, 10);
    }
  ck_assert_uint_eq (cost_of (profile, "java.lang.Thread.sleep").total, asleep);
}
END_TEST

START_TEST (simpleperfs_newer_symbols_name_frames)
{
  g_autoptr (Recording) recording =
      recording_from_file (corpus_path ("simpleperf-perf_with_trace_offcpu_v2.data"), NULL);

  assert_contains (folded_of (recording, "cpu-clock"), ";art::mirror::Class::FindClassMethod ");
  ck_assert_uint_ne (recording_find_kind (recording, "sched:sched_switch"), ID_NONE);
}
END_TEST

START_TEST (a_real_tracepoint_has_its_fields)
{
  g_autoptr (Recording) recording = recording_from_file (corpus_path ("perfparser-parallel-zstd.data"), NULL);
  const Samples *samples =
      recording_get_samples (recording, recording_find_kind (recording, "sched:sched_switch"));
  const RecordedThread thread = recording_get_thread (recording, samples_get (samples, 0).thread);

  ck_assert_uint_eq (samples_get_kind (samples)->n_extras, 7);
  ck_assert_str_eq (samples_get_kind (samples)->extras[1].name, "prev_pid");
  ck_assert_str_eq (samples_get_extra (samples, 0, 0).text, thread.name);
  ck_assert_int_eq (samples_get_extra (samples, 0, 1).number, thread.tid);
}
END_TEST

START_TEST (hardware_traces_are_named_in_a_note)
{
  g_autoptr (Recording) file = recording_from_file (corpus_path ("quipper-intel_pt-4.14.data"), NULL);
  g_autoptr (Recording) pipe = recording_from_file (corpus_path ("quipper-piped.intel_pt-4.14.data"), NULL);

  ck_assert (has_note (file, "hardware traces"));
  ck_assert (has_note (pipe, "hardware traces"));
}
END_TEST

START_TEST (damaged_real_files_are_read_or_refused)
{
  static const char *const names[] = {
    "perfparser-probe-stream.data",
    "perfparser-vector-gcc-lbr.data",
    "lpd-sleep.compressed2.data",
    "simpleperf-two_functions_arm64.data",
    "simpleperf-perf_with_add_counter.data",
    "quipper-piped.header_features-4.16.data",
  };

  for (uint32_t i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autofree char *bytes = NULL;
      gsize size;

      ck_assert (g_file_get_contents (corpus_path (names[i]), &bytes, &size, NULL));
      ck_assert_uint_gt (read_mutations (bytes, size, i, 150), 100);
    }
}
END_TEST

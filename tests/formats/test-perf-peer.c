/* perf.data between us and perf, both ways, and through our own writer and reader. */
#include <glib/gstdio.h>
#include <inttypes.h>

#include "lib/formats/perf/perf-data.h"
#include "lib/os/thread.h"
#include "tests/support/random-recording.h"

#define PERF_RECORD "perf record -q --no-buildid-cache --no-bpf-event -e cpu-clock"

static const Format *const layouts[] = { &format_perf, &format_perf_pipe };

/* A figure of `perf report` for one function: "sample" or "period". `input` ends a command line. */
static uint64_t
perf_self (const char *input, const char *field, const char *function)
{
  const char *sum =
      shell_output ("perf report --stdio -q --no-children -g none -F %s,sym %s | "
                    "awk '\"%s\" == \"\" || $3 == \"%s\" { n += $1 } END { printf \"%%.0f\", n }'",
                    field, input, function, function);

  return g_ascii_strtoull (sum, NULL, 10);
}

static void
assert_perf_agrees (const char *input, Recording *recording)
{
  g_autoptr (Profile) profile = profile_new (recording, NULL);

  ck_assert_uint_gt (cost_of (profile, "light").self, 0);
  ck_assert_uint_eq (perf_self (input, "sample", ""), profile_get_n_samples (profile));
  ck_assert_uint_eq (perf_self (input, "period", ""), profile_get_total (profile));
  ck_assert_uint_eq (perf_self (input, "period", "heavy"), cost_of (profile, "heavy").self);
  ck_assert_uint_eq (perf_self (input, "period", "light"), cost_of (profile, "light").self);
}

START_TEST (we_agree_with_perf_on_its_own_files)
{
  static const char *const ways[] = { "-g", "-g -z", "--call-graph dwarf -F 1000", "-g -o - >perf.data" };

  require_program ("perf");
  for (size_t i = 0; i < G_N_ELEMENTS (ways); i++)
    {
      shell_output ("rm -f perf.data; " PERF_RECORD " -o perf.data %s -- split 200", ways[i]);

      g_autoptr (Recording) recording = recording_from_file ("perf.data", NULL);

      assert_perf_agrees (strchr (ways[i], '>') != NULL ? "-i - <perf.data" : "-i perf.data", recording);
      assert_contains (folded_of (recording, NULL), "main;outer;middle;heavy ");
      ck_assert_pstr_eq (recording_find_fact (recording, FACT_HOSTNAME), g_get_host_name ());
      ck_assert_uint_eq (recording_get_n_notes (recording), 0);
    }
}
END_TEST

START_TEST (debug_files_name_a_file_as_they_name_a_pipe)
{
  require_program ("perf");
  shell_output (
      "for name in one two; do"
      "  objcopy --only-keep-debug $(command -v split) $name.debug &&"
      "  objcopy -S -R .note.gnu.build-id --add-gnu-debuglink=$name.debug $(command -v split) $name; "
      "done");
  shell_output (PERF_RECORD " -g -o - -- sh -c './one 200; ./two 100' >perf.data");
  shell_output ("stashprof-cli convert perf.data --to folded -o - | sort >of-file");
  assert_contains (shell_output ("grep ^one of-file"), "main;outer;middle;heavy ");
  assert_contains (shell_output ("grep ^two of-file"), "main;outer;middle;heavy ");
  ck_assert_str_eq (shell_output ("cat of-file"),
                    shell_output ("cat perf.data | stashprof-cli convert - --to folded -o - | sort"));
}
END_TEST

START_TEST (perf_agrees_with_us_on_our_files)
{
  require_program ("perf");
  shell_output (
      "stashprof-cli record --engine perf -o ours -- split 300 && "
      "stashprof-cli convert ours -o file.data && stashprof-cli convert ours --to perf-pipe -o pipe");

  g_autoptr (Recording) recording = recording_from_file ("ours", NULL);

  assert_perf_agrees ("-i file.data", recording);
  assert_perf_agrees ("-i - <pipe", recording);
  assert_contains (
      shell_output ("perf script -i file.data -F comm,ip,sym --no-inline | awk '{ printf \"%%s \", $NF }'"),
      "split heavy middle outer main ");
  assert_contains (shell_output ("perf report --header-only -i file.data"),
                   textf ("# hostname : %s\n", g_get_host_name ()));
  assert_contains (shell_output ("perf report --stdio --header -i - <pipe"),
                   textf ("# hostname : %s\n", g_get_host_name ()));
  assert_contains (shell_output ("perf buildid-list -i file.data"), "workloads/split");
}
END_TEST

START_TEST (kernel_names_survive_the_way_through_perf_data)
{
  require_root ();
  require_program ("perf");
  shell_output (
      "stashprof-cli record --engine perf -o ours -- dd if=/dev/zero of=/dev/null bs=1M count=5000 && "
      "stashprof-cli convert ours -o ours.data");

  g_autoptr (Recording) again = recording_from_file ("ours.data", NULL);

  assert_contains (folded_of (again, NULL), "vfs_read_[k]");
  assert_contains (shell_output ("perf report --stdio -g none -i ours.data"), "[k] vfs_read");
}
END_TEST

START_TEST (perf_counts_each_kind_of_a_random_recording)
{
  g_autoptr (Recording) recording = random_recording_new (1, RANDOM_ADDRESSES | RANDOM_KINDS | RANDOM_CUTS);

  require_program ("perf");
  for (size_t i = 0; i < G_N_ELEMENTS (layouts); i++)
    {
      ck_assert (format_save (layouts[i], recording, NULL, "random", NULL, NULL));

      const char *report =
          shell_output ("perf report --stdio -g none -i %s", i == 0 ? "random" : "- <random");

      for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
        {
          const Samples *samples = recording_get_samples (recording, kind);

          assert_contains (report, textf ("of event '%s'\n# Event count (approx.): %" PRIu64 "\n",
                                          samples_get_kind (samples)->name, samples_get_weight (samples)));
        }
    }
}
END_TEST

static void
read_pipe (gpointer reader)
{
  ck_assert (file_reader_open (reader, "pipe", NULL, NULL));
}

START_TEST (a_pipe_is_read_while_perf_still_writes)
{
  require_program ("perf");

  /* perf's command ends only when the test has seen samples and removes the pipe. */
  const char *line =
      "mkfifo pipe; " PERF_RECORD " -g -m 8 -o - -- sh -c 'while test -e pipe; do split 50; done' "
      ">pipe 2>/dev/null";
  g_autoptr (FileReader) reader = file_reader_new (NULL);

  shell_output ("(%s) >/dev/null 2>&1 & until test -e pipe; do sleep 0.01; done", line);

  Worker *worker = worker_start ("reader", read_pipe, reader, NULL);

  wait_until (file_reader_get_n_samples (reader) >= 500);
  ck_assert_int_eq (g_remove ("pipe"), 0);
  worker_join (worker);

  g_autoptr (Recording) recording = file_reader_get_recording (reader);

  assert_contains (folded_of (recording, NULL), "main;outer;middle;heavy ");
}
END_TEST

static void
assert_same_kind (Recording *before, Recording *after, KindId kind)
{
  const Samples *expected = recording_get_samples (before, kind);
  const KindInfo *info = samples_get_kind (expected);
  const Samples *actual = recording_get_samples (after, recording_find_kind (after, info->name));

  ck_assert_str_eq (folded_of (after, info->name), folded_of (before, info->name));
  ck_assert_str_eq (samples_get_kind (actual)->unit, info->unit);
  ck_assert_uint_eq (samples_get_length (actual), samples_get_length (expected));
  for (size_t i = 0; i < samples_get_length (expected); i++)
    {
      ck_assert_int_eq (samples_get (actual, i).time_ns, samples_get (expected, i).time_ns);
      ck_assert_int_eq (samples_get (actual, i).cpu, samples_get (expected, i).cpu);
    }
}

START_TEST (random_recordings_survive_the_round_trip)
{
  for (uint32_t seed = 0; seed < 20; seed++)
    {
      g_autoptr (Recording) before = random_recording_new (
          seed, RANDOM_ADDRESSES | RANDOM_BUILD_IDS | RANDOM_WEIGHTS | RANDOM_KINDS | RANDOM_CUTS);
      g_autoptr (Recording) after = round_trip (before, layouts[seed % 2]);

      ck_assert_uint_eq (recording_get_n_kinds (after), recording_get_n_kinds (before));
      for (KindId kind = 0; kind < recording_get_n_kinds (before); kind++)
        assert_same_kind (before, after, kind);
    }
}
END_TEST

static void
produce_oddities (const EventSink *sink, gpointer data G_GNUC_UNUSED)
{
  static const KindInfo energy = {
    .name = "energy", .unit = "joules", .scale = 1000, .flags = KIND_HAS_WEIGHT
  };
  static uint64_t addresses[10000];
  Event event = event_init (EVENT_SAMPLE);
  Event loss = event_init (EVENT_LOST);

  for (size_t i = 0; i < G_N_ELEMENTS (addresses); i++)
    addresses[i] = 0x1000 + i;
  event.pid = event.tid = 7;
  event.sample.kind = &energy;
  event.sample.weight = 1500;
  event.sample.stack = (EventStack){ .addresses = addresses, .n_addresses = G_N_ELEMENTS (addresses) };
  event_emit (sink, &event);
  loss.lost.count = loss.lost.n_samples = 3;
  event_emit (sink, &loss);
  event_emit_fact (sink, FACT_COMMAND, "make -j 2");
  event_emit_fact (sink, FACT_MEMORY_BYTES, "4096");
  event_emit_fact (sink, FACT_CPUS, "6");
}

START_TEST (facts_scales_and_losses_survive_and_a_huge_stack_is_cut)
{
  g_autoptr (Recording) before = recording_from_events (produce_oddities, NULL);

  for (size_t i = 0; i < G_N_ELEMENTS (layouts); i++)
    {
      g_autoptr (Recording) after = round_trip (before, layouts[i]);
      g_autoptr (Profile) profile = profile_new (after, NULL);

      ck_assert_str_eq (profile_get_kind (profile)->unit, "joules");
      ck_assert_uint_eq (profile_get_kind (profile)->scale, 1000);
      ck_assert_uint_eq (profile_get_total (profile), 1500);
      ck_assert_uint_eq (profile_get_n_ending (profile, STACK_CUT_DEPTH), 1);
      ck_assert_uint_eq (recording_sum_losses (after, LOSS_LOST).n_samples, 3);
      ck_assert_pstr_eq (recording_find_fact (after, FACT_COMMAND), "make -j 2");
      ck_assert_pstr_eq (recording_find_fact (after, FACT_MEMORY_BYTES), "4096");
      ck_assert_pstr_eq (recording_find_fact (after, FACT_CPUS), "6");
    }
}
END_TEST

START_TEST (a_profile_of_names_is_refused)
{
  const Outcome outcome = run_shell ("echo 'a;b 1' | stashprof-cli convert - -o names.data");

  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.err, "has only names");
  ck_assert (!g_file_test ("names.data", G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST (a_directory_has_the_samples_of_all_its_files)
{
  static const char *const ways[] = { "--threads", "--threads -z" };

  require_program ("perf");
  for (size_t i = 0; i < G_N_ELEMENTS (ways); i++)
    {
      shell_output ("rm -rf parts; " PERF_RECORD " %s -g -o parts -- sh -c 'split 100 & split 100; wait'",
                    ways[i]);

      g_autoptr (Recording) whole = recording_from_file ("parts", NULL);
      g_autoptr (Recording) head = recording_from_file ("parts/data", NULL);

      assert_perf_agrees ("-i parts", whole);
      ck_assert_uint_eq (recording_get_n_notes (whole), 0);
      ck_assert (has_note (head, "Open the directory"));
    }
}
END_TEST

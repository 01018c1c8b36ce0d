/* `record --rotate` and `--ring` on the real kernel. A tracepoint makes the samples exactly countable. */
#include "tests/support/testing.h"

#include <inttypes.h>

#define COUNT_CALLS "stashprof-cli record -e syscalls:sys_enter_getppid --unwind fp "
#define IDLE "sh -c 'touch ready; exec sleep 1000'"

/* Prints the calls from each of the three functions of `tally`, in a profile on standard input. */
#define PHASES                                                                                               \
  " | stashprof-cli convert - --to folded -o - | awk '/;first;/ { a += $NF } /;middle;/ { b += $NF } "       \
  "/;last;/ { c += $NF } END { print a + 0, b + 0, c + 0 }'"

/* `count PATTERN` prints the number of finished files. */
#define HELPERS AWAIT "count() { ls $1 2> /dev/null | grep -cv '[.]part$'; }; "

START_TEST (the_sum_over_rotated_files_is_the_samples_taken)
{
  const char *n_rounds;
  int64_t n_calls;

  require_private_mounts ();
  /* The program is deleted before the files are read, so each file must carry its own names. */
  n_rounds = shell_output (
      HELPERS "cp %s gone; " COUNT_CALLS "--rotate 0.1 -o r.stashprof -- sh -c "
              "'until [ -e stop ]; do ./gone 500 700 300 5000; echo; done' > rounds &"
              "await '[ $(count \"r-*\") -ge 8 ]'; touch stop; wait $! && rm gone && wc -l < rounds",
      built_path ("tests/workloads/tally"));
  n_calls = g_ascii_strtoll (n_rounds, NULL, 10) * 100;
  ck_assert_int_gt (n_calls, 0);

  const char *expected = textf ("%" PRId64 " %" PRId64 " %" PRId64, 5 * n_calls, 7 * n_calls, 3 * n_calls);

  ck_assert_str_eq (shell_output ("for f in r-*; do stashprof-cli convert $f --to folded -o -; done" PHASES),
                    expected);
  ck_assert_str_eq (shell_output ("stashprof-cli merge r-* -o -" PHASES), expected);
  ck_assert_str_eq (shell_output ("cat r-* | stashprof-cli info - --json | jq '[.processes[] | select (.name "
                                  "== \"gone\")] | length'"),
                    n_rounds);
  ck_assert_str_eq (
      shell_output ("for f in r-*; do stashprof-cli info $f --json; done | jq -sc "
                    "'[(map (.facts.started) | . == sort), (map (.lost) | add), map (.notes[])]'"),
      "[true,0,[]]");
  ck_assert_str_eq (shell_output ("ls -A | grep -Ev '^r-[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z\\.stashprof$'"),
                    "rounds\nstop");
}
END_TEST

START_TEST (only_the_oldest_of_our_own_files_are_deleted)
{
  require_private_mounts ();
  write_file ("r-20000101T000000.000Z.stashprof", "of an earlier run");
  /* The period is so long that only SIGUSR2 rotates the file. */
  ck_assert_str_eq (
      shell_output (
          HELPERS
          "stashprof-cli record --rotate 1000 --keep 2 -o r.stashprof -- " IDLE " 2> log &"
          "await [ -e ready ]; for n in 1 2 3 4; do kill -USR2 $!; await '[ $(grep -c wrote log) = $n ]';"
          "[ $n != 1 ] || echo edited >> $(ls r-*.stashprof | tail -1); done; kill $!; wait $!;"
          "grep -o 'r-[^ ]*' log | while read -r f; do count $f; done | xargs; cat r-2000*"),
      "1 0 0 1 1\nof an earlier run");
}
END_TEST

START_TEST (without_keep_no_file_is_deleted)
{
  require_private_mounts ();
  write_file ("script", "until [ $(grep -c wrote log) -gt 101 ]; do kill -USR2 $PPID; tally 1 0 0 0; done\n");
  shell_output (COUNT_CALLS "--rotate 1000 -o r.stashprof -- sh script 2> log");
  ck_assert_str_eq (shell_output ("ls r-* | wc -l"), shell_output ("grep -c 'wrote r-' log"));
}
END_TEST

START_TEST (rotated_pprof_files_say_when_how_long_and_how_often)
{
  const char *text;

  require_private_mounts ();
  require_program ("go");
  shell_output (HELPERS
                "mkdir out; stashprof-cli record -F 250 --rotate 0.2 --to pprof -o out -- split 1000000 &"
                "await '[ $(count out) -ge 2 ]'; kill $!; wait $!");
  text = shell_output ("TZ=UTC go tool pprof -raw -symbolize=none out/$(ls out | sed -n 2p)");
  assert_contains (text, "PeriodType: cpu nanoseconds\nPeriod: 4000000\n");
  assert_contains (text, "\nDuration: ");
  assert_contains (text,
                   shell_output ("ls out | sed -En '2s/^profile-(....)(..)(..)T(..)(..)(..).*Z.pb.gz$/Time: "
                                 "\\1-\\2-\\3 \\4:\\5:\\6/p' | grep ."));
}
END_TEST

START_TEST (idle_periods_leave_files_that_merge)
{
  require_private_mounts ();
  /* Folded stacks leave no file for an idle period, so count the periods by the pprof files. */
  write_file ("script", "touch $1.ready; read -r line < $1; split 30\n");
  shell_output (HELPERS "mkfifo a b; stashprof-cli record --rotate 0.1 -o r.folded -- sh script a & first=$!;"
                        "await [ -e a.ready ]; stashprof-cli record --rotate 0.1 -o r.pprof -- sh script b &"
                        "await [ -e b.ready ]; n=$(count 'r-*.pprof');"
                        "await '[ $(count \"r-*.pprof\") -ge $((n + 3)) ]';"
                        "echo > a; echo > b; wait $first && wait $!");
  assert_contains (shell_output ("stashprof-cli merge r-* --to folded -o -"), ";main;outer;middle;heavy ");
}
END_TEST

START_TEST (a_file_that_cannot_be_written_does_not_end_a_rotation)
{
  Outcome outcome;

  require_private_mounts ();
  outcome = run_shell (HELPERS "mkdir out; stashprof-cli record --rotate 1000 -o out/r -- " IDLE " 2> log &"
                               "await '[ -e ready -a -e out/*.part ]'; rm -r out; kill -USR2 $!;"
                               "await grep -q cannot.write.out/r- log;"
                               "kill $!; wait $!; echo $? $(count out); cat log >&2");
  ck_assert_str_eq (outcome.out, "0 2\n");
  assert_contains (outcome.err, "wrote 2 files");
}
END_TEST

START_TEST (a_ring_keeps_the_newest_events_in_its_size)
{
  Outcome outcome;

  require_private_mounts ();
  /* An evenly spaced sample packs into about a byte, so these fill the ring several times. */
  outcome = run_shell (COUNT_CALLS "--ring 64K -o p -- tally 1000 240000 3000 1000");
  assert_contains (outcome.err, "syscalls:sys_enter_getppid 244,000 events in ");
  assert_contains (outcome.err, "wrote the newest events to p");
  ck_assert_str_eq (shell_output ("cat p" PHASES " | awk '{ print $1, ($2 > 1000 && $2 < 240000), $3 }'"),
                    "0 1 3000");
  ck_assert_int_le (g_ascii_strtoll (shell_output ("stat -c %%s p"), NULL, 10), 64 << 10);
  ck_assert_str_eq (
      shell_output ("stashprof-cli info p --json | jq -c '[.facts.ring, .notes, .processes[].name]'"),
      "[\"64.0 KiB\",[],\"tally\"]");
}
END_TEST

START_TEST (each_signal_writes_the_ring_and_recording_goes_on)
{
  require_private_mounts ();
  write_file ("script", HELPERS "tally 100 0 0 0; kill -USR2 $PPID; await '[ $(count \"p-*\") = 1 ]'\n"
                                "tally 0 200 0 0; kill -USR2 $PPID; await '[ $(count \"p-*\") = 2 ]'\n"
                                "tally 0 0 300 0; exit 7\n");
  ck_assert_int_eq (run_shell (COUNT_CALLS "--ring 1M -o p.pprof -- sh script").status, 7);
  ck_assert_str_eq (shell_output ("for f in p-*.pprof p.pprof; do cat $f" PHASES "; done"),
                    "100 0 0\n100 200 0\n100 200 300");
}
END_TEST

START_TEST (a_ring_writes_into_a_directory_and_a_merge_of_its_dumps_warns)
{
  require_private_mounts ();
  write_file ("script", HELPERS "kill -USR2 $PPID; await '[ $(count out) = 1 ]'\n");
  shell_output ("mkdir out; stashprof-cli record --ring 1M -o out -- sh script;"
                "stashprof-cli record --ring 1M -o later -- sh -c true");
  ck_assert_str_eq (shell_output ("ls out | tr -d 0-9 | LC_ALL=C sort"),
                    "profile-T.Z.stashprof\nprofile.stashprof");
  assert_contains (run_shell ("stashprof-cli merge out/* -o m.stashprof").err, "dumps of one ring overlap");
  ck_assert_str_eq (run_shell ("stashprof-cli merge out/profile.stashprof later -o m.stashprof").err, "");
}
END_TEST

/* Two processes report a counter of the same name, each into another rotated file. */
START_TEST (counters_of_one_name_stay_apart_across_files)
{
  require_private_mounts ();
  if (!g_file_test (built_path ("tests/workloads/producer"), G_FILE_TEST_EXISTS))
    skip_test ("libsysprof-capture is not installed");
  write_file ("script", HELPERS "producer trace fps 30; kill -USR2 $PPID; await '[ $(count \"r-*\") = 1 ]'\n"
                                "producer trace fps 60\n");
  shell_output ("stashprof-cli record --engine none --rotate 1000 -o r -- sh script");
  ck_assert_str_eq (shell_output ("stashprof-cli merge r-* -o - | stashprof-cli report - --marks --json |"
                                  "jq -c '[.counters[] | select (.name == \"fps\") | .values]'"),
                    "[[30],[60]]");
}
END_TEST

/* The sleep is the wait that is recorded. It spans several files, and each part of it starts before its
 * file does. */
START_TEST (the_closing_line_counts_no_time_twice)
{
  require_private_mounts ();

  const Outcome outcome = run_shell ("stashprof-cli record -e wait --rotate 0.2 -o r -- sleep 1.2");
  const double seconds =
      g_ascii_strtod (shell_output ("cat r-* | stashprof-cli info - --json | jq .duration"), NULL);

  assert_contains (outcome.err, textf (" in %.1f s, ", seconds));
}
END_TEST

/* The sleeps are the duration that is measured. The command ends between two readings of the system's
 * counters, so no event has a timestamp after the signal. */
START_TEST (a_signal_just_before_the_end_takes_no_time_from_the_last_file)
{
  require_private_mounts ();
  shell_output (
      "stashprof-cli record --engine none --ring 1M -o p -- sh -c 'sleep 0.25; kill -USR2 $PPID; sleep 0.1'");
  ck_assert_str_eq (shell_output ("stashprof-cli info p --json | jq '.duration >= 0.35'"), "true");
}
END_TEST

START_TEST (the_binary_of_an_ended_process_is_let_go)
{
  require_private_mounts ();
  write_file ("script", "./brief 1000000 & echo $! > pid; wait; exec sleep 1000\n");
  shell_output (AWAIT "cp %s brief; stashprof-cli record --rotate 0.1 -o r.folded -- sh script &"
                      "holds() { ls -l /proc/$!/fd | grep -q /brief; };"
                      "await '[ -s pid ] && holds && grep -qs heavy r-*.folded'; kill $(cat pid);"
                      "await ! holds; kill $!; wait $!",
                built_path ("tests/workloads/split"));
  assert_contains (shell_output ("cat r-*"), ";main;outer;middle;heavy ");
}
END_TEST

START_TEST (a_ring_says_that_it_cannot_know_leak_or_peak)
{
  require_private_mounts ();
  assert_contains (run_shell ("stashprof-cli record --ring 1M -e alloc -o p -- sort /etc/passwd").err,
                   "no leak and no peak");
  ck_assert_str_eq (
      shell_output ("stashprof-cli info p --json | jq -c '.events | [.alloc > 0, .leak, .peak]'"),
      "[true,null,null]");
}
END_TEST

START_TEST (a_plain_recording_follows_the_outputs_name)
{
  require_private_mounts ();
  ck_assert_str_eq (
      shell_output ("for o in p.pprof perf.data p.unknown; do stashprof-cli record -o $o -- split 20;"
                    "stashprof-cli info $o --json | jq -r .format; done | xargs"),
      "pprof perf stashprof");
  ck_assert_str_eq (shell_output (COUNT_CALLS "--to folded -o - -- tally 1 2 3 0" PHASES), "1 2 3");
}
END_TEST

START_TEST (a_plain_recording_outlives_the_signal_for_a_dump)
{
  require_private_mounts ();
  write_file ("script",
              HELPERS "kill -USR2 $PPID; await \"grep -q SIGUSR2 log || ! kill -0 $PPID\"; tally 1 2 3 0\n");
  ck_assert_str_eq (shell_output (COUNT_CALLS "-o p -- sh script 2> log && cat p" PHASES), "1 2 3");
}
END_TEST

START_TEST (a_wrong_call_runs_nothing)
{
  static const char *const cases[][2] = {
    { "--ring 1K", "from 64K to 1G" },
    { "--ring 16X", "from 64K to 1G" },
    { "--ring nan", "from 64K to 1G" },
    { "--rotate 0", "from 0.1 up" },
    { "--rotate 1 --keep 0", "from 1 up" },
    { "--keep 3", "--keep goes with" },
    { "--ring 1M --rotate 1", "either --ring or --rotate" },
    { "--rotate 1 -o -", "is a stream" },
    { "--ring 1M -e leak", "a ring cannot know leak" },
    { "--to nothing", "cannot write the format" },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      const Outcome outcome = run_shell ("stashprof-cli record %s -- touch ran", cases[i][0]);

      ck_assert_int_eq (outcome.status, 2);
      assert_contains (outcome.err, cases[i][1]);
    }
  assert_contains (run_shell ("stashprof-cli record --rotate 1 -o missing/p -- touch ran").err,
                   "cannot write missing/p");
  ck_assert_str_eq (shell_output ("ls -A"), "");
}
END_TEST

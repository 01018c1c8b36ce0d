/* stashprof-board, under BusyBox alone, against a stand-in for each kernel. */
#include <signal.h>

#include "lib/os/thread.h"
#include "tests/support/foreign.h"
#include "tests/support/old-kernel.h"

#define BOARD "env PATH=$PWD/applets sh board -t kernel"

static void
prepare (void)
{
  old_kernel_prepare ();
  require_program ("busybox");
  shell_output ("mkdir applets && $(command -v busybox) --install -s applets && cp %s board",
                source_path ("data/stashprof-board"));
  write_file ("kallsyms", "ffffffff80000000 T schedule\nffffffff80000100 d data\n"
                          "ffffffffa0000000 t probe\t[disk]\n");
  shell_output ("mount --bind kallsyms /proc/kallsyms");
}

static OldKernel
prepare_and_boot (const char *release)
{
  prepare ();
  return old_kernel_boot (release);
}

static void
wait_until_sampling (void)
{
  wait_for_shell ("test -s /run/stashprof-board/reader");
}

/* Puts shell functions before the script, which take the place of BusyBox's commands. */
static void
replace_commands (const char *functions)
{
  write_file ("functions", functions);
  shell_output ("cat functions %s > board", source_path ("data/stashprof-board"));
}

/* A sample in the module, called from the kernel, called from `function` of a running workload. */
static void
feed_sample_in (GPid pid, const char *function, int time_s)
{
  shell_output ("p=%d; base=$(head -n 1 /proc/$p/maps | cut -d- -f1); "
                "offset=$(nm /proc/$p/exe | sed -n 's/ [Tt] %s$//p'); "
                "printf \"$p 0 %d000000000 # %%s\\n\" \"0 0 $p\" '1 -1610612730 0' '1 -2147483640 0' "
                "\"2 $((0x$base + 0x$offset)) 0\" \"3 $p 2\" | cat > kernel/feed",
                pid, function, time_s);
}

START_TEST (every_line_of_each_kernel_comes_through)
{
  prepare ();

  /* The prefix gives thread ids that no process on this machine can have. */
  shell_output ("zcat %s | sed s/^/9000/ > fed", source_path ("tests/data/trace-text/c-lossy-2.6.28.txt.gz"));
  for (size_t i = 0; i < G_N_ELEMENTS (old_releases); i++)
    {
      const OldKernel kernel = old_kernel_boot (old_releases[i]);
      const GPid board = start_shell (BOARD " -F 400 > out");

      wait_until_sampling ();
      assert_contains (shell_output ("cat kernel/state"), "sysprof enabled=1 on=1 period=2500");
      shell_output ("cat fed > kernel/feed");
      wait_for_shell ("grep -qxF \"$(tail -n 1 fed)\" out");
      ck_assert_int_eq (signal_and_wait (board, (int[]){ SIGINT, SIGTERM, SIGHUP }[i]), 0);
      shell_output ("grep -v '^#\\|^9999 ' out | cmp - fed");

      g_autoptr (Recording) recording = recording_from_file ("out", NULL);

      ck_assert_str_eq (recording_find_fact (recording, FACT_RATE_HZ), "400");
      ck_assert (!has_note (recording, "cut off"));
      old_kernel_halt_as_found (&kernel);
    }
}
END_TEST

static void
open_fifo (gpointer reader)
{
  assert_succeeds (file_reader_open (reader, "fifo", NULL, &error));
}

START_TEST (a_process_that_starts_later_and_execs_is_named_live)
{
  prepare ();
  shell_output ("mkfifo fifo go; cp %s late", built_path ("tests/workloads/split"));

  const OldKernel kernel = old_kernel_boot ("2.6.28");
  g_autoptr (FileReader) reader = file_reader_new (NULL);
  Worker *viewer = worker_start ("viewer", open_fifo, reader, NULL);
  const GPid board = start_shell (BOARD " > fifo");

  wait_until_sampling ();

  const GPid late = start_shell ("applets/sh -c 'read -r line < go; exec ./late 1000000'");

  wait_for_shell (textf ("grep -q applets/sh /proc/%d/cmdline && grep -q busybox /proc/%d/maps", late, late));
  old_kernel_feed (late, 2);
  wait_until (file_reader_get_n_samples (reader) >= 2);
  wait_for_shell (textf ("test -e went || { echo > go; touch went; }; grep -q libc /proc/%d/maps", late));
  ck_assert_int_eq (kill (late, SIGSTOP), 0);
  feed_sample_in (late, "heavy", 1);
  wait_until (file_reader_get_n_samples (reader) >= 3);

  g_autoptr (Recording) recording = file_reader_get_recording (reader);

  wait_until (strstr (folded_of (recording, NULL), "heavy;schedule_[k];probe") != NULL);
  ck_assert_str_eq (folded_of (recording, NULL), "late;heavy;schedule_[k];probe_[k] 1\nsh;[unknown] 2\n");
  ck_assert_str_eq (recording_get_process (recording, 1).command_line, "./late 1000000");
  signal_and_wait (late, SIGKILL);
  ck_assert_int_eq (signal_and_wait (board, SIGTERM), 0);
  worker_join (viewer);
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (it_stops_by_itself_and_runs_from_standard_input)
{
  const OldKernel kernel = prepare_and_boot ("2.6.35");

  assert_contains (shell_output ("env PATH=$PWD/applets sh -s -- -t kernel -d 1 < board | "
                                 "stashprof-cli info - --json 2>&1 | tr -d ' \\n'"),
                   "\"engine\":\"sysprof\"");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (a_viewer_that_goes_away_stops_it_even_when_idle)
{
  static const char *const viewers[] = { "true", "head -n 8", "sed '/^#: clock/q'" };

  const OldKernel kernel = prepare_and_boot ("2.6.27");

  for (size_t i = 0; i < G_N_ELEMENTS (viewers); i++)
    {
      shell_output (BOARD " -F 200 | %s", viewers[i]);
      ck_assert_str_eq (shell_output ("cat kernel/state"), kernel.state);
    }
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (a_viewer_that_stalls_does_not_keep_the_tracer_on)
{
  prepare ();
  shell_output ("mkfifo fifo");

  const OldKernel kernel = old_kernel_boot ("2.6.35");
  const GPid viewer = start_shell ("sleep 1000 < fifo");
  const GPid board = start_shell (BOARD " -F 200 > fifo 2> log");

  wait_until_sampling ();
  old_kernel_feed (5000000, 3000);
  ck_assert_int_eq (kill (board, SIGTERM), 0);
  wait_for_shell ("! test -e /run/stashprof-board");
  ck_assert_str_eq (shell_output ("cat kernel/state"), kernel.state);
  signal_and_wait (viewer, SIGKILL);
  ck_assert_int_eq (signal_and_wait (board, 0), 1);
  assert_contains (shell_output ("cat log"), "could not be written to its end");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

/* The script writes to the tracer with dd, so a wrapper of dd sends the signal right after a given write.
 * The dd that reads the trace has one argument, and must keep the pid by which the script kills it. */
START_TEST (a_signal_after_any_write_leaves_no_state_and_a_file_that_opens)
{
  const OldKernel kernel = prepare_and_boot ("2.6.28");

  for (int n_writes = 1; n_writes <= 13; n_writes += 2)
    for (int is_killed = 0; is_killed < 2; is_killed++)
      {
        replace_commands (
            textf ("dd() { [ $# -gt 1 ] || exec dd \"$@\"; command dd \"$@\"; status=$?\n"
                   "  case $2 in of=*) [ $(wc -l < log) != $((%s + %d)) ] || kill -%s $$;; esac\n"
                   "  return $status; }\n",
                   shell_output ("wc -l < kernel/log"), n_writes, is_killed ? "KILL" : "TERM"));

        const GPid board = start_shell (BOARD " -F 250 > out");

        /* Starting takes twelve writes. The thirteenth is the first of the clean-up. */
        if (n_writes > 12)
          {
            wait_until_sampling ();
            ck_assert_int_eq (kill (board, SIGINT), 0);
          }
        ck_assert_int_eq (signal_and_wait (board, 0), is_killed ? 128 + SIGKILL : 0);
        shell_output ("stashprof-cli info out");
        if (is_killed)
          run_shell (BOARD " > /dev/full");
        ck_assert_str_eq (shell_output ("cat kernel/state"), kernel.state);
      }
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (it_leaves_alone_what_is_not_its_own)
{
  const OldKernel kernel = prepare_and_boot ("2.6.35");
  const GPid first = start_shell (BOARD " > out");

  wait_until_sampling ();
  assert_contains (run_shell (BOARD).err, "another stashprof-board is recording");
  assert_contains (shell_output ("cat kernel/state"), "sysprof enabled=1");
  ck_assert_int_eq (signal_and_wait (first, SIGTERM), 0);

  shell_output ("printf sysprof > kernel/current_tracer");
  assert_contains (run_shell (BOARD).err, "someone else is using the kernel's tracer: sysprof is selected");
  shell_output ("grep -q sysprof kernel/current_tracer && printf nop > kernel/current_tracer");

  for (const char *const *rate = (const char *const[]){ "0", "010", "5x", "10001", "''", NULL };
       *rate != NULL; rate++)
    ck_assert_int_eq (run_shell (BOARD " -F %s", *rate).status, 2);
  assert_contains (run_shell (BOARD " -t applets").err, "applets has no sysprof tracer");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (it_unmounts_the_debugfs_that_it_mounted)
{
  prepare ();

  const char *mounts = shell_output ("cat /proc/mounts");
  const Outcome outcome = run_shell ("env PATH=$PWD/applets sh board -d 1");

  if (strstr (outcome.err, "cannot mount debugfs") != NULL)
    skip_test ("this kernel has no debugfs");
  assert_contains (outcome.err, "/tracing has no sysprof tracer");
  ck_assert_str_eq (shell_output ("grep -c debugfs /proc/mounts || true"),
                    shell_output ("grep -c debugfs <<'END' || true\n%s\nEND", mounts));
}
END_TEST

/* With musl, printf ends with an empty segment, which these kernels take for a write of its own. FUSE passes
 * no empty write on, so a line end stands for it. */
START_TEST (the_period_is_right_with_the_printf_of_musl)
{
  prepare ();
  replace_commands (
      "printf() { command printf \"$@\" && { [ -p /proc/self/fd/1 ] || echo 2>/dev/null || :; }; }\n");

  const OldKernel kernel = old_kernel_boot ("2.6.28");
  const GPid board = start_shell (BOARD " -F 250 > out");

  wait_until_sampling ();
  assert_contains (shell_output ("cat kernel/state"), " period=4000 ");
  ck_assert_int_eq (signal_and_wait (board, SIGTERM), 0);

  /* A period that does not arrive, for whatever reason, is noticed. */
  replace_commands ("printf() { command printf \"$@\" | sed s/^4000$/400/; }\n");
  assert_contains (run_shell (BOARD " -F 250 -d 1").err, "cannot set the sample period to 4000");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

/* The rate is in the header, so sed ends the run once it has passed that on. */
static const char *
header_of_run (const char *options)
{
  return shell_output (BOARD " %s | sed '/^#: fact started/q' | stashprof-cli info - 2>&1 | tr -s ' '",
                       options);
}

START_TEST (the_stream_states_the_rate_that_the_timer_gives)
{
  const OldKernel kernel = prepare_and_boot ("2.6.28");

  assert_contains (header_of_run (""), textf ("rate-hz %d\n", DEFAULT_RATE_HZ));
  assert_contains (header_of_run ("-F 7000"), "rate-hz 6993\n");
  old_kernel_lower_timer_resolution ();
  assert_contains (header_of_run ("-F 100"), "rate-hz 100\n");

  const char *header = header_of_run ("");

  assert_contains (header, "rate-hz 250\n");
  assert_contains (header, "no high-resolution timers");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (an_idle_board_gives_its_duration_and_a_short_name_for_awk)
{
  prepare ();

  /* This BusyBox would run its awk without an exec, under the shell's command line. */
  replace_commands ("awk() { case $1 in -v) exec \"$PATH/awk\" \"$@\";; esac; \"$PATH/awk\" \"$@\"; }\n");
  shell_output ("echo 700.25 1.00 > uptime && mount --bind uptime /proc/uptime");

  const OldKernel kernel = old_kernel_boot ("2.6.28");
  const GPid board = start_shell (BOARD " > out");

  wait_for_shell ("grep -q '^#: clock' out");
  old_kernel_feed ((int32_t) g_ascii_strtoll (shell_output ("pgrep -P %d -x awk", board), NULL, 10), 1);
  wait_for_shell ("grep -q '^#: program .*awk' out");
  shell_output ("echo 702.25 1.00 1<> uptime");
  ck_assert_int_eq (signal_and_wait (board, SIGTERM), 0);
  old_kernel_halt_as_found (&kernel);
  ck_assert_str_eq (shell_output ("sed -n 's/^#: program .*awk //p' out"),
                    "-v part_of=stashprof-board -f /proc/self/fd/8");

  g_autoptr (Recording) recording = recording_from_file ("out", NULL);

  ck_assert_double_eq_tol (seconds_of (recording), 2, 0.001);
}
END_TEST

START_TEST (a_killed_run_leaves_no_debugfs_mounted)
{
  prepare ();
  replace_commands ("mount() { command mount --rbind debugfs \"$4\"; }\n");
  shell_output ("umount -l -a -t debugfs; mount -t tmpfs none /sys/kernel && mkdir -p /sys/kernel/debug "
                "debugfs/tracing");

  const OldKernel kernel = old_kernel_boot ("2.6.35");

  shell_output ("mount --bind kernel debugfs/tracing");

  const GPid board = start_shell ("env PATH=$PWD/applets sh board > out");

  wait_until_sampling ();
  signal_and_wait (board, SIGKILL);
  ck_assert_str_eq (run_shell ("grep -c ' /sys/kernel/debug' /proc/mounts").out, "0\n");
  run_shell ("env PATH=$PWD/applets sh board > /dev/full");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (samples_that_the_kernel_drops_silently_are_counted)
{
  const OldKernel kernel = prepare_and_boot ("2.6.28");

  for (int n_lost = 0; n_lost <= 280; n_lost += 280)
    {
      const GPid board = start_shell (BOARD " -F 100 > out");

      wait_until_sampling ();
      old_kernel_feed (5000000, 1000 - n_lost);
      old_kernel_lose (5000000, n_lost);
      wait_for_shell (textf ("grep -q '^5000000 0 %d # 3' out", 1000 - n_lost));
      ck_assert_int_eq (signal_and_wait (board, SIGTERM), 0);

      g_autoptr (Recording) recording = recording_from_file ("out", NULL);

      ck_assert_uint_eq (recording_sum_losses (recording, LOSS_UNACCOUNTED).n_samples, n_lost);
    }
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (the_shell_hides_from_the_out_of_memory_killer)
{
  prepare ();
  replace_commands (": > oom_adj; mount -n --bind oom_adj /proc/$$/oom_adj\n");

  const OldKernel kernel = old_kernel_boot ("2.6.28");
  const GPid board = start_shell (BOARD " > out");

  wait_for_shell ("grep -qx -- -17 oom_adj");
  ck_assert_int_eq (signal_and_wait (board, SIGTERM), 0);
  old_kernel_halt_as_found (&kernel);
}
END_TEST

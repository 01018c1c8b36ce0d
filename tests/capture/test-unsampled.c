/* CPU time that no sample catches, against what the kernel told the workload itself. */
#include "lib/capture/perf/cpu-accounts.h"
#include "lib/os/thread.h"
#include "tests/support/counted-run.h"

/* Only without eBPF does each thread have timers of its own. */
static Run
record (const char *prefix, const char *arguments)
{
  return record_counted (prefix, "dwarf", arguments);
}

static const char *const users[] = { "", AS_USER };

START_TEST (brief_threads_keep_their_half)
{
  counted_prepare ();
  for (size_t i = 0; i < G_N_ELEMENTS (users); i++)
    {
      g_auto (Run) run = record (users[i], "-- brief threads 800");

      assert_time (&run, "^brief;", run.counted_ms[0] + run.counted_ms[1]);
      ck_assert_double_gt (sum_ms (run.recording, "^brief;\\[too brief to sample\\] ") + run.stolen_ms,
                           0.6 * run.counted_ms[0]);
      assert_contains (shell_output ("stashprof-cli info p"), "processes that were too brief");
      if (i == 0)
        assert_time (&run, ";in_long_thread", run.counted_ms[1]);
    }
}
END_TEST

START_TEST (brief_processes_keep_their_own_time)
{
  counted_prepare ();
  shell_output ("cp bin/brief bin/runner");
  for (size_t i = 0; i < G_N_ELEMENTS (users); i++)
    {
      g_auto (Run) run = record (users[i], "-F 250 -- runner run 500 'brief spin 1' 'other spin 2500'");

      assert_time (&run, "^(brief|other);", run.counted_ms[0] + run.counted_ms[1]);
      assert_time (&run, "^other;", run.counted_ms[1]);
    }
}
END_TEST

START_TEST (orphans_count_once_under_a_subreaper)
{
  counted_prepare ();

  g_auto (Run) run = record ("", "-- brief adopt 200");

  assert_time (&run, "", run.counted_ms[0]);
}
END_TEST

/* If the parent kept that credit, a second of unsampled time in its later children would go unnoticed. */
START_TEST (a_parent_is_not_credited_with_a_child_that_it_never_reaped)
{
  const int64_t tick_ns = NS_PER_SECOND / 100;
  g_autoptr (GHashTable) accounts = accounts_new ();
  Account *parent = accounts_add (accounts, 1, NULL, 0);
  Account *child = accounts_add (accounts, 2, parent, 0);

  parent->was_polled = parent->has_stat = true;
  child->covered_ns = NS_PER_SECOND;
  child->is_gone = true;
  accounts_close_gone (accounts);

  /* This poll may have come just before the parent's wait(). */
  accounts_settle_unreaped (accounts, tick_ns);
  ck_assert_int_eq (parent->children_covered_ns, NS_PER_SECOND);
  accounts_settle_unreaped (accounts, tick_ns);
  ck_assert_int_le (parent->children_covered_ns, 4 * tick_ns);
}
END_TEST

START_TEST (a_clock_by_name_is_filled_in_by_its_period)
{
  counted_prepare ();

  g_auto (Run) run = record ("", "-e cpu,task-clock -- brief threads 400");
  g_autoptr (Selection) selection = selection_new ();

  selection_set_kind (selection, run.recording, "task-clock");

  g_autoptr (Profile) profile = profile_new (run.recording, selection);

  ck_assert_double_eq_tol ((double) cost_of (profile, UNSAMPLED_BRIEF).self / 1e6,
                           sum_ms (run.recording, "too brief"), 1);
  ck_assert_uint_gt (cost_of (profile, UNSAMPLED_BRIEF).self, 0);
}
END_TEST

START_TEST (a_setuid_program_is_named_with_its_time)
{
  counted_prepare ();
  shell_output ("chown tester bin/other && chmod u+s bin/other");

  g_auto (Run) run = record ("", "-- brief run 1 'brief spin 500000' 'other spin 1000000'");
  g_auto (Run) alone = record ("", "-- other spin 1000000");

  assert_time (&run, "^other;\\[not allowed to sample\\] ", run.counted_ms[1]);
  assert_time (&run, "", run.counted_ms[0] + run.counted_ms[1]);
  assert_time (&alone, "^other;\\[not allowed to sample\\] ", 1000);
  ck_assert (has_note (run.recording, "other is setuid"));
  assert_contains (shell_output ("stashprof-cli info p"), "% stackless CPU time of setuid");
}
END_TEST

START_TEST (what_an_unreadable_program_starts_is_counted_too)
{
  counted_prepare ();
  shell_output ("chown root bin/other && chmod 711 bin/other");

  g_auto (Run) run = record (AS_USER, "-- other run 1 'brief spin 1000000'");

  assert_time (&run, "^brief;\\[not allowed to sample\\] ", run.counted_ms[0]);
}
END_TEST

START_TEST (an_ordinary_user_sees_how_much_was_in_the_kernel)
{
  counted_prepare ();

  g_auto (Run) run =
      record (AS_USER, "-- brief run 1 'dd if=/dev/urandom of=/dev/null bs=1M count=200 status=none'");
  const bool is_hidden = has_note (run.recording, "Only user space");

  assert_time (&run, "^dd;", run.counted_ms[0]);
  ck_assert_double_gt (sum_ms (run.recording, is_hidden ? "^dd;\\[kernel, not sampled\\] " : "^dd;.*read"),
                       0.8 * sum_ms (run.recording, ""));
}
END_TEST

/* The shell reaps the child during the recording, which adds the child's time to the shell's cutime. */
START_TEST (a_child_from_before_the_attach_is_not_counted)
{
  counted_prepare ();
  write_file ("target.sh", "(brief spin 400000; echo > spun; read -r _ < go) &\n"
                           "wait\n"
                           "brief spin 100000\n");

  g_auto (Run) run = record ("mkfifo spun go && { sh target.sh & read -r _ < spun; } && ",
                             "-p $! 2>&1 | { read -r _; echo > go; cat >&2; }");

  ck_assert_double_gt (sum_ms (run.recording, "^brief;"), 0);
  ck_assert_double_lt (sum_ms (run.recording, "") - run.stolen_ms, 150);
}
END_TEST

/* In the outer namespace's /proc, the command's pids belong to kernel threads. */
START_TEST (the_proc_of_another_pid_namespace_is_not_believed)
{
  counted_prepare ();

  g_auto (Run) run = record ("unshare --pid --fork ", "-- brief run 10 'brief spin 100000'");

  ck_assert (!has_note (run.recording, "setuid"));
  ck_assert (!has_note (run.recording, "still ran"));
  assert_time (&run, "^brief;", run.counted_ms[0]);
}
END_TEST

static Collector *
collect_script (void)
{
  Collector *collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.unwind = UNWIND_DWARF;
  options.command = g_strsplit ("sh script", " ", -1);
  collector_set_record_options (collector, &options);
  assert_succeeds (collector_start (collector, &error));
  return collector;
}

START_TEST (a_pause_is_not_filled_in)
{
  require_root ();
  shell_output ("mkfifo go done");
  write_file ("script", "read -r _ < go; brief threads 500 > /dev/null; echo > done\n"
                        "read -r _ < go; brief spin 100000; echo > done\n");

  double stolen_ms = -read_stolen_ms ();
  g_autoptr (Collector) collector = collect_script ();
  const int64_t pausing_ns = clock_now_ns ();

  ck_assert (collector_set_tracing (collector, false, NULL));

  const int64_t paused_ns = clock_now_ns ();

  shell_output ("echo > go; read -r _ < done");

  const int64_t resuming_ns = clock_now_ns ();

  ck_assert (collector_set_tracing (collector, true, NULL));

  const int64_t resumed_ns = clock_now_ns ();

  shell_output ("echo > go; read -r _ < done");
  ck_assert (collector_stop (collector, NULL));
  stolen_ms += read_stolen_ms ();

  g_autoptr (Recording) recording = collector_get_recording (collector);

  ck_assert_double_gt (sum_ms (recording, "^brief;"), 0);
  ck_assert_double_lt (sum_ms (recording, "") - stolen_ms, 150);
  ck_assert_str_eq (recording_find_fact (recording, FACT_EXTENT), EXTENT_OPEN_ENDED);
  ck_assert_uint_eq (recording_get_n_marks (recording), 1);
  ck_assert_str_eq (recording_get_mark (recording, 0)->name, MARK_PAUSE);
  ck_assert_int_ge (recording_get_mark (recording, 0)->duration_ns, resuming_ns - paused_ns);
  ck_assert_int_le (recording_get_mark (recording, 0)->duration_ns, resumed_ns - pausing_ns);
}
END_TEST

START_TEST (children_that_outlive_the_command_are_named)
{
  counted_prepare ();

  /* The shell's end of the FIFO opens only once `cat` runs. */
  g_auto (Run) run =
      record ("mkfifo up end && ", "-- sh -c 'cat up end > /dev/null 2>&1 & echo > up' && echo > end");
  assert_contains (shell_output ("stashprof-cli info p"), "1 process that outlived the target");

  g_auto (Run) waited = record ("", "-- sh -c 'cat /dev/null & wait'");

  ck_assert_uint_eq (recording_sum_losses (run.recording, LOSS_OUTLIVED).count, 1);
  ck_assert (has_note (run.recording, "still ran: cat ("));
  ck_assert_uint_eq (recording_sum_losses (waited.recording, LOSS_OUTLIVED).count, 0);
}
END_TEST

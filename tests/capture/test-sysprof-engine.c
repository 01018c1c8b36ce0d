/* The `sysprof` engine, against a stand-in for each kernel that it was measured on. */
#include <errno.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "lib/os/crash-cleanup.h"
#include "lib/os/thread.h"
#include "tests/support/old-kernel.h"

/* Naming the engine keeps `auto` from recording this machine should the stand-in fail. */
#define RECORD "stashprof-cli record -a --engine sysprof --tracing-dir kernel -o out.stashprof"
#define DOCTOR "stashprof-cli doctor -a --engine sysprof --tracing-dir kernel"
#define EXCERPT "tests/data/trace-text/"

static Collector *
start_collector (uint32_t rate_hz)
{
  Collector *collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.engine = g_strdup ("sysprof");
  options.tracing_dir = g_strdup ("kernel");
  options.rate_hz = rate_hz;
  collector_set_record_options (collector, &options);
  shell_output ("mkdir -p empty");
  collector_set_machine_options (collector, &(MachineOptions){ .proc_dir = "empty" });
  assert_succeeds (collector_start (collector, &error));
  return collector;
}

START_TEST (writes_come_in_the_measured_order)
{
  OldKernel kernel = old_kernel_boot ("2.6.28");
  shell_output (RECORD " -F 400 -- true");
  ck_assert_str_eq (shell_output ("cat kernel/log"), "iter_ctrl noblock\n"
                                                     "iter_ctrl raw\n"
                                                     "iter_ctrl nobin\n"
                                                     "iter_ctrl nohex\n"
                                                     "iter_ctrl nostacktrace\n"
                                                     "iter_ctrl context-info\n"
                                                     "iter_ctrl nouserstacktrace\n"
                                                     "tracing_on 1\n"
                                                     "current_tracer sysprof\n"
                                                     "tracing_enabled 0\n"
                                                     "tracing_enabled 1\n"
                                                     "sysprof_sample_period 2500\n"
                                                     "sysprof_sample_period 1000\n"
                                                     "tracing_enabled 0\n"
                                                     "current_tracer nop\n"
                                                     "tracing_enabled 1\n"
                                                     "tracing_on 1\n"
                                                     "iter_ctrl noraw");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (the_stand_in_notices_each_fatal_order)
{
  const char *const orders[] = {
    "w sysprof_sample_period 2000",
    "w current_tracer sysprof; w tracing_enabled 0; w sysprof_sample_period 2000",
    "w current_tracer sysprof; w current_tracer nop; w sysprof_sample_period 2000",
    "w tracing_enabled 0; w current_tracer sysprof; w sysprof_sample_period 2000",
  };

  for (size_t i = 0; i < G_N_ELEMENTS (orders); i++)
    {
      OldKernel kernel = old_kernel_boot ("2.6.28");

      assert_contains (run_shell ("w() { echo $2 > kernel/$1; }; %s; cat kernel/log", orders[i]).out,
                       "FATAL");
      old_kernel_halt (&kernel);
    }
}
END_TEST

/* Records while `command` prints a trace, and compares with the same text read as a file. */
static Recording *
replay (const char *release, const char *command)
{
  OldKernel kernel = old_kernel_boot (release);

  shell_output ("%s > trace; mkdir -p empty; " RECORD
                " --proc empty -F 500 -- sh -c 'cat trace > kernel/feed'",
                command);
  old_kernel_halt_as_found (&kernel);

  g_autoptr (Recording) saved = recording_from_file ("trace", NULL);
  Recording *live = recording_from_file ("out.stashprof", NULL);
  ck_assert_str_eq (recording_find_fact (live, FACT_ENGINE), "sysprof");
  ck_assert_msg (strcmp (folded_of (live, "cpu"), folded_of (saved, "cpu")) == 0, "%s differs live", command);
  for (LossReason reason = 0; reason < N_LOSS_REASONS; reason++)
    ck_assert_uint_eq (recording_sum_losses (live, reason).count, recording_sum_losses (saved, reason).count);
  return live;
}

static Recording *
replay_excerpt (const char *release, const char *name)
{
  return replay (release, textf ("zcat '%s'", source_path (textf (EXCERPT "%s.txt.gz", name))));
}

START_TEST (each_kernel_gives_its_samples_and_is_judged_by_its_callers)
{
  g_autoptr (Recording) wrong = replay_excerpt ("2.6.27", "g-mixed-2.6.27");
  g_autoptr (Recording) good = replay_excerpt ("2.6.28", "b-12cpu-2.6.28");
  g_autoptr (Recording) none = replay_excerpt ("2.6.35", "h-mixed-2.6.35");

  ck_assert (has_note (wrong, "trust only the self counts"));
  ck_assert (!has_note (good, "callers"));
  ck_assert (has_note (none, "no callers"));
}
END_TEST

START_TEST (whole_recordings_come_through_the_pipe)
{
  g_auto (GStrv) paths =
      g_strsplit (shell_output ("ls -d '%s'/*", shared_path ("legacy/recordings")), "\n", -1);

  require_program ("xz");
  ck_assert_uint_eq (g_strv_length (paths), 8);
  for (char **path = paths; *path != NULL; path++)
    recording_unref (
        replay (textf ("%.6s", g_strrstr (*path, "2.6.")), textf ("xz -dc '%s/trace_pipe.txt.xz'", *path)));
}
END_TEST

START_TEST (auto_picks_it_and_keeps_only_the_commands_samples)
{
  OldKernel kernel = old_kernel_boot ("2.6.28");
  write_file ("kallsyms", "ffffffff80279d00 T mmap_region\nffffffff8027a000 T do_mmap_pgoff\n");
  write_file ("command", "for t in $$ 1 $$; do\n"
                         "  printf \"$t 0 5 # %s\\n\" \"0 0 $t\" '1 -2144887368 0' \"3 $t 1\"\n"
                         "done > kernel/feed\n");
  shell_output (
      "stashprof-cli record --tracing-dir kernel --kallsyms kallsyms -o out.stashprof -- sh command");
  old_kernel_halt_as_found (&kernel);

  g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
  g_autoptr (Profile) profile = profile_new (recording, NULL);
  ck_assert_str_eq (recording_find_fact (recording, FACT_ENGINE), "sysprof");
  ck_assert_uint_eq (profile_get_total (profile), 2);
  assert_function (profile, "mmap_region", .self = 2, .total = 2);
}
END_TEST

START_TEST (unusual_settings_are_put_back)
{
  OldKernel kernel = old_kernel_boot ("2.6.35");
  shell_output (
      "cd kernel; echo sysprof > current_tracer; echo 0 > tracing_enabled; echo 1 > tracing_enabled;"
      "echo 7000 > sysprof_sample_period; echo 0 > tracing_enabled; echo nop > current_tracer;"
      "echo 0 > tracing_on; for o in hex block nocontext-info userstacktrace; do echo $o > trace_options; "
      "done");
  kernel.state = shell_output ("cat kernel/state");

  const char *during = shell_output (RECORD " -F 50000 -- cat kernel/state");
  assert_contains (during, "sysprof enabled=1 on=1 period=100 ");
  assert_contains (during, "raw\nnohex\nnobin\nnoblock\nnostacktrace\nnouserstacktrace\ncontext-info");
  old_kernel_halt_as_found (&kernel);

  g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
  ck_assert_str_eq (recording_find_fact (recording, FACT_RATE_HZ), "10000");
}
END_TEST

START_TEST (samples_from_a_pause_or_before_a_reset_stay_out)
{
  for (size_t i = 0; i < G_N_ELEMENTS (old_releases); i++)
    {
      OldKernel kernel = old_kernel_boot (old_releases[i]);
      g_autoptr (Collector) collector = start_collector (250);

      /* The second batch is still in the pipe at the reset, and ends in half a sample. */
      old_kernel_feed (1, 5);
      wait_for_samples (collector, 5);
      shell_output ("printf '1 0 9 # %%s\\n' '0 0 1' '2 16 0' '3 1 0' '0 0 1' '2 16 0' > kernel/feed");
      collector_reset (collector);
      wait_for_shell ("test $(grep -c 'period 4000' kernel/log) = 2");
      old_kernel_feed (2, 7);
      assert_succeeds (collector_set_tracing (collector, false, &error));
      old_kernel_feed (3, 11);
      assert_succeeds (collector_set_tracing (collector, true, &error));
      assert_contains (shell_output ("cat kernel/state"), "period=4000");
      old_kernel_feed (4, 13);
      assert_succeeds (collector_set_tracing (collector, false, &error));
      assert_succeeds (collector_stop (collector, &error));

      g_autoptr (Recording) recording = collector_get_recording (collector);
      ck_assert_uint_eq (count_samples_of (recording, 2), 7);
      ck_assert_uint_eq (count_samples_of (recording, 4), 13);
      ck_assert_uint_eq (collector_get_n_samples (collector), 20);
      ck_assert_uint_eq (recording_sum_losses (recording, LOSS_INCOMPLETE).count, 0);
      old_kernel_halt_as_found (&kernel);
    }
}
END_TEST

static GPid
start_recording (void)
{
  GPid pid = start_shell (RECORD " --proc . -F 200 2> messages");

  wait_for_shell ("grep -q period=5000 kernel/state");
  return pid;
}

START_TEST (signals_end_the_recording_cleanly)
{
  const int signals[] = { SIGINT, SIGTERM, SIGHUP };

  for (size_t i = 0; i < G_N_ELEMENTS (old_releases) * G_N_ELEMENTS (signals); i++)
    {
      OldKernel kernel = old_kernel_boot (old_releases[i / G_N_ELEMENTS (signals)]);
      GPid pid = start_recording ();

      old_kernel_feed (1, 9);
      signal_and_wait (pid, signals[i % G_N_ELEMENTS (signals)]);
      old_kernel_halt_as_found (&kernel);

      g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
      ck_assert_uint_eq (count_samples_of (recording, 1), 9);
    }
}
END_TEST

START_TEST (the_cleanup_process_of_a_killed_run_cleans_up)
{
  for (size_t i = 0; i < G_N_ELEMENTS (old_releases); i++)
    {
      OldKernel kernel = old_kernel_boot (old_releases[i]);

      signal_and_wait (start_recording (), SIGKILL);
      wait_for_shell ("! ls /run/stashprof-*.state");
      old_kernel_halt_as_found (&kernel);
    }
}
END_TEST

START_TEST (the_run_after_a_killed_one_cleans_up)
{
  for (size_t i = 0; i < G_N_ELEMENTS (old_releases); i++)
    {
      OldKernel kernel = old_kernel_boot (old_releases[i]);

      kill_with_cleanup_process (start_recording ());
      old_kernel_feed (1, 9);
      assert_contains (shell_output (DOCTOR), "a killed run left it on");
      assert_contains (shell_output ("cat kernel/state"), "sysprof enabled=1");
      shell_output (RECORD " -- true");
      old_kernel_halt_as_found (&kernel);

      g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
      ck_assert_uint_eq (count_samples_of (recording, 1), 0);
    }
}
END_TEST

START_TEST (a_planted_state_file_is_not_followed)
{
  OldKernel kernel = old_kernel_boot ("2.6.28");
  const char *name = shell_output (RECORD " -- ls /run");
  shell_output ("echo precious > victim; ln -s $PWD/victim /run/%s; " RECORD " -- true; rm /run/%s", name,
                name);
  ck_assert_str_eq (shell_output ("cat victim"), "precious");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

static void
assert_refused (const char *reason)
{
  const char *log = shell_output ("cat kernel/log");
  Outcome outcome =
      run_shell ("stashprof-cli record -a --engine sysprof --tracing-dir kernel -o other -- true");

  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.err, reason);
  outcome = run_shell (DOCTOR);
  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.out, reason);
  ck_assert_str_eq (shell_output ("cat kernel/log"), log);
}

START_TEST (a_tracer_in_use_is_left_alone)
{
  OldKernel kernel = old_kernel_boot ("2.6.35");
  GPid pid = start_recording ();
  assert_refused ("another Stashprof");
  signal_and_wait (pid, SIGINT);

  shell_output ("echo sysprof > kernel/current_tracer");
  assert_refused ("sysprof is selected");
  shell_output ("echo nop > kernel/current_tracer; echo sched:sched_switch > kernel/set_event");
  assert_refused ("events are enabled");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (the_period_is_not_written_once_someone_has_deselected_the_tracer)
{
  OldKernel kernel = old_kernel_boot ("2.6.27");
  Outcome outcome = run_shell (RECORD " -F 200 -- sh -c 'echo none > kernel/current_tracer'");
  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.err, "not safe to set the sample period");
  ck_assert_str_eq (shell_output ("grep -c period kernel/log"), "1");
  old_kernel_halt (&kernel);
}
END_TEST

START_TEST (it_needs_no_system_call_that_came_after_2_6_27)
{
#ifndef __x86_64__
  skip_test ("only on x86-64 do the numbers of system calls tell their age");
#endif
  OldKernel kernel = old_kernel_boot ("2.6.27");
  refuse_system_calls (SYS_accept4, SYS_accept4, ENOSYS);
  refuse_system_calls (SYS_inotify_init1 + 1, SYS_prlimit64 - 1, ENOSYS);
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
  refuse_system_calls (SYS_prlimit64, SYS_prlimit64, ENOSYS);
#endif
  refuse_system_calls (SYS_prlimit64 + 1, UINT32_MAX, ENOSYS);

  GPid pid = start_recording ();
  old_kernel_feed (1, 9);
  signal_and_wait (pid, SIGINT);
  old_kernel_halt_as_found (&kernel);

  g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
  ck_assert_uint_eq (count_samples_of (recording, 1), 9);
}
END_TEST

static const char *
rate_of_run (const char *options)
{
  shell_output (RECORD " %s -- true", options);
  return shell_output ("stashprof-cli info out.stashprof | sed -n 's/^rate-hz *//p'");
}

START_TEST (the_file_states_the_rate_that_the_timer_gives)
{
  OldKernel kernel = old_kernel_boot ("2.6.28");
  ck_assert_str_eq (rate_of_run (""), textf ("%d", DEFAULT_RATE_HZ));
  ck_assert_str_eq (rate_of_run ("-F 7000"), "6993");

  old_kernel_lower_timer_resolution ();
  ck_assert_str_eq (rate_of_run ("-F 100"), "100");
  ck_assert_str_eq (rate_of_run (""), "250");
  assert_contains (shell_output ("stashprof-cli info out.stashprof 2>&1"), "no high-resolution timers");
  old_kernel_halt_as_found (&kernel);
}
END_TEST

/* The sleeps are the idle time that is measured. The tracer's clock is not the recorder's: here it is years
 * ahead, or near 0. */
START_TEST (an_idle_recording_lasts_as_long_as_it_ran)
{
  const char *const times[] = { "", "5", "900000000000000000" };

  OldKernel kernel = old_kernel_boot ("2.6.28");
  for (size_t i = 0; i < G_N_ELEMENTS (times); i++)
    {
      const int64_t start_ns = clock_now_ns ();

      write_file ("trace", i == 0 ? "" : textf ("1 0 %s # 0 0 1\n1 0 7 # 2 16 0\n1 0 8 # 3 1 0\n", times[i]));
      shell_output (RECORD " -- sh -c 'sleep 0.1; cat trace > kernel/feed; sleep 0.1'");

      const double elapsed_s = (double) (clock_now_ns () - start_ns) / NS_PER_SECOND;
      g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
      ck_assert_uint_eq (count_samples_of (recording, 1), i > 0);
      ck_assert_double_ge (seconds_of (recording), 0.2);
      ck_assert_double_le (seconds_of (recording), elapsed_s);
    }
  old_kernel_halt_as_found (&kernel);
}
END_TEST

START_TEST (samples_that_the_kernel_drops_silently_are_unaccounted_for)
{
  OldKernel kernel = old_kernel_boot ("2.6.28");
  for (int n_lost = 0; n_lost <= 280; n_lost += 280)
    {
      GPid pid = start_shell (RECORD " -F 100 2> messages");

      wait_for_shell ("grep -q 'recording with' messages");
      old_kernel_feed (1, 1000 - n_lost);
      old_kernel_lose (1, n_lost);
      signal_and_wait (pid, SIGINT);

      g_autoptr (Recording) recording = recording_from_file ("out.stashprof", NULL);
      ck_assert_uint_eq (recording_sum_losses (recording, LOSS_UNACCOUNTED).n_samples, n_lost);
      assert_contains (shell_output ("cat messages && rm messages"), textf (", %d lost", n_lost));
    }
  old_kernel_halt_as_found (&kernel);
}
END_TEST

static void
do_nothing (G_GNUC_UNUSED gpointer data)
{
}

/* The /proc of this test is that of Linux 2.6, with only the older setting. */
START_TEST (the_cleanup_process_hides_from_the_out_of_memory_killer)
{
  require_private_mounts ();
  ck_assert_int_eq (mount ("none", "/proc", "tmpfs", 0, NULL), 0);
  ck_assert_int_eq (g_mkdir_with_parents ("/proc/self", 0700), 0);
  write_file ("/proc/self/oom_adj", "");

  CrashCleanup *cleanup = crash_cleanup_start (do_nothing, NULL, NULL, 0);
  wait_for_shell ("grep -qx -- -17 /proc/self/oom_adj");
  crash_cleanup_dismiss (cleanup);
  ck_assert_int_eq (umount ("/proc"), 0);
}
END_TEST

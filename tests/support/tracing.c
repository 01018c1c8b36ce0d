#include "tests/support/tracing.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

void
refuse_system_calls (uint32_t first, uint32_t last, int errnum)
{
  struct sock_filter code[] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_JUMP (BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),
    BPF_JUMP (BPF_JMP | BPF_JGT | BPF_K, last, 1, 0),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t) errnum),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = { G_N_ELEMENTS (code), code };

  ck_assert_int_eq (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ck_assert_int_eq (prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void
wait_for_shell (const char *condition)
{
  for (const int64_t since_us = g_get_monotonic_time (); run_shell ("%s", condition).status != 0;)
    ck_assert_msg (keep_waiting (since_us), "timed out waiting for: %s", condition);
}

void
wait_for_samples (Collector *collector, uint64_t n_samples)
{
  wait_until (collector_get_n_samples (collector) >= n_samples);
}

static void
end_with_parent (G_GNUC_UNUSED gpointer data)
{
  prctl (PR_SET_PDEATHSIG, SIGKILL);

  /* A test that was started in the background has inherited these as ignored. */
  signal (SIGINT, SIG_DFL);
  signal (SIGHUP, SIG_DFL);
}

GPid
start_shell (const char *line)
{
  const char *script =
      textf ("PATH='%s':'%s':$PATH; exec %s", built_path ("."), built_path ("tests/workloads"), line);
  const char *argv[] = { "/bin/sh", "-c", script, NULL };
  GPid pid;

  assert_succeeds (g_spawn_async (NULL, (char **) argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, end_with_parent,
                                  NULL, &pid, &error));
  return pid;
}

int
signal_and_wait (GPid pid, int signal_number)
{
  int status;

  ck_assert_int_eq (kill (pid, signal_number), 0);
  ck_assert_int_eq (waitpid (pid, &status, 0), pid);
  return WIFEXITED (status) ? WEXITSTATUS (status) : 128 + WTERMSIG (status);
}

GPid
start_stalled (const char *recorder, const char *commands)
{
  int status;

  shell_output ("rm -f stopped && mkfifo stopped");
  write_file ("stalled.sh", textf ("kill -STOP $PPID; : < stopped; %s\n", commands));

  /* kill() returns while the recorder's threads still run. waitpid() returns once all have stopped. */
  const GPid pid = start_shell (textf ("%s -- sh stalled.sh > out 2> messages", recorder));

  ck_assert_int_eq (waitpid (pid, &status, WUNTRACED), pid);
  ck_assert_msg (WIFSTOPPED (status), "%s", shell_output ("cat messages"));
  write_file ("stopped", "");
  return pid;
}

void
kill_with_cleanup_process (GPid pid)
{
  const char *cleanup = shell_output ("pgrep -P %d -x trace-janitor", pid);

  shell_output ("kill -9 %s", cleanup);
  wait_for_shell (textf ("grep -q zombie /proc/%s/status", cleanup));
  signal_and_wait (pid, SIGKILL);
}

static Collector *
start_collecting (RecordOptions *options, const char *kinds)
{
  Collector *collector = collector_new (NULL, NULL);

  options->events = g_strsplit (kinds, ",", -1);
  collector_set_record_options (collector, options);
  assert_succeeds (collector_start (collector, &error));
  return collector;
}

Collector *
collect_process (const char *engine, const char *kinds, GPid pid)
{
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.engine = g_strdup (engine);
  g_array_append_val (options.pids, pid);
  return start_collecting (&options, kinds);
}

Collector *
collect_command (const char *kinds, const char *const *command)
{
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.command = g_strdupv ((char **) command);
  return start_collecting (&options, kinds);
}

void
reset_and_wait (Collector *collector)
{
  collector_reset (collector);

  g_autoptr (Recording) recording = collector_get_recording (collector);

  wait_until (recording_get_n_kinds (recording) > 0);

  /* This call returns only after the collector has finished the reset. */
  assert_succeeds (collector_set_tracing (collector, true, &error));
}

uint64_t
count_samples_of (Recording *recording, int32_t tid)
{
  KindId kind = recording_find_kind (recording, "cpu");
  const Samples *samples = kind != ID_NONE ? recording_get_samples (recording, kind) : NULL;
  uint64_t count = 0;

  for (size_t i = 0; samples != NULL && i < samples_get_length (samples); i++)
    count += recording_get_thread (recording, samples_get (samples, i).thread).tid == tid;
  return count;
}

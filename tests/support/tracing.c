#include "tests/support/tracing.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum
{
  POLL_US = 10000
};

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
  while (run_shell ("%s", condition).status != 0)
    g_usleep (POLL_US);
}

void
wait_for_samples (Collector *collector, uint64_t n_samples)
{
  while (collector_get_n_samples (collector) < n_samples)
    g_usleep (POLL_US);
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

void
kill_with_cleanup_process (GPid pid)
{
  const char *cleanup = shell_output ("pgrep -P %d -x trace-janitor", pid);

  shell_output ("kill -9 %s", cleanup);
  wait_for_shell (textf ("grep -q zombie /proc/%s/status", cleanup));
  signal_and_wait (pid, SIGKILL);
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

#include "tests/support/old-kernel.h"

#include <signal.h>

const char *const old_releases[3] = { "2.6.27", "2.6.28", "2.6.35" };

void
old_kernel_prepare (void)
{
  if (g_file_test ("kernel", G_FILE_TEST_EXISTS))
    return;
  require_private_mounts ();
  if (!g_file_test ("/dev/fuse", G_FILE_TEST_EXISTS))
    skip_test ("there is no /dev/fuse");
  if (!g_file_test (built_path ("tests/support/kernel-stand-in"), G_FILE_TEST_EXISTS))
    skip_test ("the stand-in for old kernels was not built: it needs libfuse3");
  shell_output ("mkdir kernel && mount -t tmpfs none /run");
}

OldKernel
old_kernel_boot (const char *release)
{
  old_kernel_prepare ();

  GPid pid =
      start_shell (textf ("%s %s kernel > ready", built_path ("tests/support/kernel-stand-in"), release));

  wait_for_shell ("test -s ready && rm ready");
  shell_output (
      "for f in stat timer_list; do ! test -e /proc/$f || mount -n --bind kernel/$f /proc/$f || exit; done");
  return (OldKernel){ pid, shell_output ("cat kernel/state") };
}

void
old_kernel_halt (const OldKernel *kernel)
{
  run_shell ("umount -n -l /proc/timer_list /proc/stat");
  signal_and_wait (kernel->pid, SIGKILL);
  shell_output ("umount -l kernel");
}

void
old_kernel_halt_as_found (const OldKernel *kernel)
{
  const char *log = shell_output ("cat kernel/log");

  ck_assert_msg (strstr (log, "FATAL") == NULL, "%s", log);
  ck_assert_str_eq (shell_output ("cat kernel/state"), kernel->state);
  ck_assert_str_eq (run_shell ("ls /run/stashprof*").out, "");
  old_kernel_halt (kernel);
}

static void
write_samples (const char *path, int32_t tid, int n_samples)
{
  shell_output ("t=%d; for i in $(seq %d); do printf \"$t 0 $i # %%s\\n\" \"0 0 $t\" '2 4096 0' \"3 $t 0\"; "
                "done | cat > %s",
                tid, n_samples, path);
}

void
old_kernel_feed (int32_t tid, int n_samples)
{
  write_samples ("kernel/feed", tid, n_samples);
}

void
old_kernel_lose (int32_t tid, int n_samples)
{
  write_samples ("kernel/lose", tid, n_samples);
}

void
old_kernel_lower_timer_resolution (void)
{
  if (!g_file_test ("/proc/timer_list", G_FILE_TEST_EXISTS))
    skip_test ("there is no /proc/timer_list");
  shell_output ("echo 4000250 > kernel/timer_list");
}

double
seconds_of (const Recording *recording)
{
  int64_t start_ns;
  int64_t end_ns;

  recording_get_span (recording, &start_ns, &end_ns);
  return (double) (end_ns - start_ns) / NS_PER_SECOND;
}

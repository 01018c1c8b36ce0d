#include "tests/support/old-kernel.h"

#include <signal.h>

const char *const old_releases[3] = { "2.6.27", "2.6.28", "2.6.35" };

void
old_kernel_prepare (void)
{
  require_root ();
  require_private_mounts ();
  if (!g_file_test ("/dev/fuse", G_FILE_TEST_EXISTS))
    skip_test ("there is no /dev/fuse");
  shell_output ("mkdir kernel && mount -t tmpfs none /run");
}

OldKernel
old_kernel_boot (const char *release)
{
  GPid pid = start_shell (textf ("%s %s kernel > ready", built_path ("tests/old-kernel"), release));

  wait_for_shell ("test -s ready && rm ready");
  return (OldKernel){ pid, shell_output ("cat kernel/state") };
}

void
old_kernel_halt_as_found (const OldKernel *kernel)
{
  const char *log = shell_output ("cat kernel/log");

  ck_assert_msg (strstr (log, "FATAL") == NULL, "%s", log);
  ck_assert_str_eq (shell_output ("cat kernel/state"), kernel->state);
  ck_assert_str_eq (run_shell ("ls /run/stashprof*").out, "");
  signal_and_wait (kernel->pid, SIGKILL);
  shell_output ("umount -l kernel");
}

void
old_kernel_feed (int32_t tid, int n_samples)
{
  shell_output ("t=%d; for i in $(seq %d); do printf \"$t 0 $i # %%s\\n\" \"0 0 $t\" '2 4096 0' \"3 $t 0\"; "
                "done | cat > kernel/feed",
                tid, n_samples);
}

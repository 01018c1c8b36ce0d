/* The `ftrace` engine on a whole system: Debian's kernel in QEMU, with nothing of tracing mounted. */
#include "tests/support/tracing.h"

static void
assert_shows_the_workloads (const char *path)
{
  g_autoptr (Recording) recording = recording_from_file (path, NULL);
  g_autoptr (Profile) profile = profile_new (recording, NULL);

  ck_assert_str_eq (recording_find_fact (recording, FACT_HOSTNAME), "guest");
  assert_contains (folded_of (recording, "cpu"), ";main;outer;middle;heavy ");
  assert_contains (folded_of (recording, "cpu"), ";ksys_read_[k];vfs_read_[k];read_zero_[k]");
  ck_assert_uint_gt (cost_of (profile, "dd").total, 0);
  ck_assert_uint_gt (cost_of (profile, "heavy").total, cost_of (profile, "light").total);
  ck_assert_ptr_null (strstr (folded_of (recording, "cpu"), "do_idle"));
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_UNPARSED).count, 0);
}

START_TEST (the_whole_system_is_recorded_and_left_as_it_was)
{
  require_program ("qemu-system-x86_64");
  require_program ("busybox");
  require_program ("cpio");
  shell_output ("'%s' '%s' stashprof-cli split", source_path ("tests/guest/run"),
                source_path ("tests/guest/ftrace.sh"));

  const char *before = shell_output ("cat before");
  assert_contains (before, "\nnop\n1\n");
  ck_assert (strstr (before, "debugfs") == NULL && strstr (before, "tracefs") == NULL);
  ck_assert_str_eq (shell_output ("cat after"), before);
  assert_shows_the_workloads ("all.stashprof");
  ck_assert_str_eq (shell_output ("cat cleanup-score"), "-1000");
  assert_contains (shell_output ("cat lockdown"), "the kernel is in lockdown");
}
END_TEST

/* A recorder at the far end of a real ssh or of a pipe, and what is left when either end is killed. */
#include <signal.h>

#include "tests/support/ordinary-user.h"

/* A command for the remote shell, which leaves the recorder's pid in ./pid. */
#define RECORD_THERE "'cd $HOME; echo $$ > pid; exec stashprof-cli record --engine ftrace -o - -- %s'"

START_TEST (names_are_those_of_the_far_machine)
{
  user_prepare ();

  const char *ssh = sshd_start ();

  /* Here, another program has the same path, and the kernel has other names at the same addresses. */
  shell_output ("cp bin/stashprof-cli there/split && sed 's/ [tT] / T local_/' /proc/kallsyms > kallsyms && "
                "mount --bind kallsyms /proc/kallsyms");
  shell_output (
      "%s \"stashprof-cli record -o - -- sh -c 'split 100; dd if=/dev/zero of=/dev/null bs=1M count=500'\" |"
      "stashprof-cli convert - -o copy.stashprof",
      ssh);

  g_autoptr (Recording) recording = recording_from_file ("copy.stashprof", NULL);
  const char *stacks = folded_of (recording, "cpu");

  ck_assert_str_eq (recording_find_fact (recording, FACT_HOSTNAME), "far-away");
  assert_contains (stacks, ";main;outer;middle;heavy ");
  assert_contains (stacks, ";vfs_read_[k]");
  ck_assert_ptr_null (strstr (stacks, ";local_"));
}
END_TEST

START_TEST (an_idle_recorder_stops_when_its_viewer_or_its_connection_goes)
{
  user_prepare ();

  const char *ssh = sshd_start ();

  shell_output ("mkfifo stream");
  for (int victim = 0; victim < 2; victim++)
    {
      const GPid ends[] = {
        start_shell ("cat stream > out"),
        start_shell (textf ("%s " RECORD_THERE " > stream 2> messages", ssh, "sleep 1000")),
      };

      wait_for_shell ("test -s out");

      const char *pid = shell_output ("cat pid");

      shell_output ("ls tracing/instances/stashprof-%s-*", pid);
      signal_and_wait (ends[victim], SIGKILL);
      signal_and_wait (ends[!victim], 0);
      wait_until_untraced (pid);
      wait_for_shell (textf ("! readlink /proc/%s/exe", pid));
      assert_contains (run_shell ("stashprof-cli report out 2>&1; rm out").out, "did not finish");
    }
}
END_TEST

START_TEST (a_recorder_that_writes_only_at_its_end_stops_when_its_reader_goes)
{
  static const char *const options[] = { "--ring 1M", "--to folded" };

  require_private_mounts ();
  for (size_t i = 0; i < G_N_ELEMENTS (options); i++)
    assert_contains (run_shell ("stashprof-cli record %s -o - -- sleep 1000 | true", options[i]).err,
                     "cannot write standard output: Broken pipe");
}
END_TEST

START_TEST (killing_either_end_at_any_moment_leaves_a_file_and_no_tracer)
{
  static const int signals[] = { SIGKILL, SIGTERM, SIGKILL, SIGHUP };
  g_autoptr (GRand) random = g_rand_new_with_seed (7);

  user_prepare ();
  shell_output ("mkfifo stream");

  const GPid target = start_shell ("split 1000000");

  for (size_t round = 0; round < 4 * G_N_ELEMENTS (signals); round++)
    {
      const size_t victim = round / G_N_ELEMENTS (signals) % 2;
      const GPid ends[] = {
        start_shell ("cat stream > out"),
        start_shell (textf ("stashprof-cli record --engine ftrace -p %d -o - > stream 2> messages", target)),
      };

      /* The random delay is the test's input, and any value must pass. It counts from the recorder's start in
       * half of the rounds, and from its first output in the others. */
      wait_for_shell (round < 2 * G_N_ELEMENTS (signals) ? "test -e messages" : "test -s out");
      g_usleep ((gulong) g_rand_int_range (random, 0, 1 << g_rand_int_range (random, 10, 19)));
      signal_and_wait (ends[victim], signals[round % G_N_ELEMENTS (signals)]);
      signal_and_wait (ends[!victim], 0);
      wait_until_untraced (textf ("%d", ends[1]));
      shell_output ("{ [ ! -s out ] || stashprof-cli info out; } && rm out messages");
    }
}
END_TEST

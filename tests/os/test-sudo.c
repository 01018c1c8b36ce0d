/* Under the real sudo: whom a command runs as, whose the files are, and which links root follows. */
#include "tests/support/ordinary-user.h"

#define SUDO AS_USER "sudo -n env \"PATH=$PATH\" "
#define WHO_AM_I                                                                                             \
  "sh -c 'id -un; id -Gn; echo $USER $LOGNAME $HOME ${SUDO_UID:+sudo}; grep CapPrm /proc/$$/status'"

START_TEST (a_command_runs_as_the_user_unless_told_otherwise)
{
  user_prepare ();
  ck_assert_str_eq (
      shell_output (SUDO "stashprof-cli record -- " WHO_AM_I),
      textf ("tester\ntester testing\ntester tester %s\nCapPrm:\t0000000000000000", g_getenv ("PWD")));
  assert_contains (shell_output (SUDO "stashprof-cli record --as-root -- " WHO_AM_I),
                   "root\nroot\nroot root /root sudo\n");

  shell_output ("cp /bin/true secret && chmod 700 secret");
  assert_contains (run_shell (SUDO "stashprof-cli record -- ./secret").err, "add --as-root");
}
END_TEST

START_TEST (both_engines_sample_a_command_that_has_given_up_root)
{
  user_prepare ();
  assert_contains (
      shell_output (SUDO "stashprof-cli record --engine perf -o - -- split 100 | stashprof-cli report -"),
      "heavy");
  assert_contains (
      shell_output (SUDO "stashprof-cli record --engine ftrace -o - -- split 300 | stashprof-cli report -"),
      "heavy");
  ck_assert_str_eq (shell_output ("echo in | " SUDO "stashprof-cli record -- cat"), "in");
}
END_TEST

START_TEST (an_instrumented_command_still_reaches_the_recorder)
{
  user_prepare ();
  if (run_shell ("cp '%s' bin", built_path ("tests/workloads/producer")).status != 0)
    skip_test ("libsysprof-capture is not installed");
  shell_output (SUDO "stashprof-cli record -o p -- sh -c 'producer ring by-ring 3; producer trace by-fd 3'");

  const char *marks = shell_output ("stashprof-cli report p --marks");

  assert_contains (marks, "by-ring");
  assert_contains (marks, "by-fd");
}
END_TEST

START_TEST (the_preloaded_library_still_reaches_the_recorder)
{
  user_prepare ();
  shell_output ("install -Dt bin/preload/.libs '%s'", built_path ("preload/.libs/libstashprof-preload.so"));
  ck_assert_str_eq (
      shell_output (SUDO "stashprof-cli record -e alloc -o p -- dd if=/dev/zero of=/dev/null bs=7M count=1 &&"
                         "stashprof-cli report p -e alloc --json | jq '.total / 1048576 | floor'"),
      "7");
}
END_TEST

START_TEST (every_saved_file_is_the_users_alone)
{
  user_prepare ();
  shell_output ("umask 0; mkdir -m 755 roots; " SUDO "sh -ec 'stashprof-cli record -o roots/a -- split 50;"
                "stashprof-cli record -o roots/a -- split 50; stashprof-cli convert roots/a -o roots/b.svg'");
  ck_assert_str_eq (shell_output ("cd roots; stat -c '%%n %%U:%%G %%a' $(ls -A)"),
                    "a tester:tester 600\na.old tester:tester 600\nb.svg tester:tester 600");
  shell_output ("rm roots/b.svg; " SUDO "sh -ec 'cd roots; stashprof-cli merge a a.old -o merged --to pprof;"
                "stashprof-cli record --ring 4M -o ring -- split 50; stashprof-cli record --rotate 1 -o part "
                "-- split 50'");
  ck_assert_str_eq (
      shell_output ("cd roots; ls -A | cut -c1-4 | uniq | xargs; stat -c '%%U:%%G %%a' * | uniq"),
      "a a.ol merg part ring\ntester:tester 600");
}
END_TEST

START_TEST (a_users_link_leads_only_to_that_users_directories)
{
  static const char *const refused[] = { "to-file",    "to-nothing", "to-dir/file",
                                         "to-dir/new", "by-root",    "to-fifo" };

  user_prepare ();
  shell_output (
      "mkdir roots && echo precious > roots/file && mkfifo roots/fifo && ln -s to-file by-root && " AS_USER
      "sh -ec 'ln -s roots/file to-file; ln -s roots/new to-nothing; ln -s $PWD/roots to-dir;"
      "ln -s roots/fifo to-fifo; ln -s roots/file p.old; ln -s loop loop; touch p; mkdir own; ln -s own "
      "to-own'");
  for (size_t i = 0; i < G_N_ELEMENTS (refused); i++)
    {
      assert_contains (run_shell (SUDO "stashprof-cli record -o %s -- true", refused[i]).err,
                       "is another user's symbolic link");
      ck_assert_int_eq (run_shell ("stashprof-cli record -o %s -- true", refused[i]).status, 1);
    }
  assert_contains (run_shell (SUDO "stashprof-cli record -o loop -- true").err, "Too many levels");
  shell_output (SUDO "stashprof-cli record -o p -- true");
  shell_output (SUDO "stashprof-cli record -o to-own/p -- true");
  ck_assert_str_eq (shell_output ("stat -c '%%n %%U %%F' roots/* own/p p.old; ls -A roots; cat roots/file"),
                    "roots/fifo root fifo\nroots/file root regular file\nown/p tester regular file\n"
                    "p.old tester regular empty file\nfifo\nfile\nprecious");
}
END_TEST

START_TEST (nobody_writes_through_what_another_has_left_in_a_shared_directory)
{
  user_prepare ();
  write_file ("in.folded", "main 1\n");
  shell_output ("mkdir -m 1777 shared && cd shared && ln -s ../in.folded link && ln -s ../out own && mkfifo "
                "-m 666 fifo &&"
                "chown -h 39999 link fifo && chown -h tester own");
  assert_contains (run_shell (AS_USER "stashprof-cli convert in.folded --to svg -o shared/link").err,
                   "link is another user's symbolic link");
  assert_contains (run_shell (SUDO "stashprof-cli convert in.folded --to svg -o shared/fifo").err,
                   "fifo is another user's FIFO");
  ck_assert_str_eq (
      shell_output (SUDO "stashprof-cli convert in.folded --to folded -o shared/own; cat in.folded out"),
      "main 1\nmain 1");
}
END_TEST

START_TEST (sudos_variables_count_only_for_root_and_only_if_they_make_sense)
{
  user_prepare ();
  ck_assert_str_eq (
      shell_output ("for id in '' x -1 4294967295 0; do SUDO_UID=$id stashprof-cli record -- id -u; done"),
      "0\n0\n0\n0\n0");
  ck_assert_str_eq (
      shell_output ("SUDO_UID=39999 SUDO_GID=39998 stashprof-cli record -- sh -c 'id -u; id -G'"),
      "39999\n39998");
  write_file ("in.folded", "main 1\n");
  ck_assert_str_eq (shell_output ("SUDO_UID=39999 " AS_USER
                                  "stashprof-cli convert in.folded -o out.svg && stat -c %%U out.svg"),
                    "tester");
}
END_TEST

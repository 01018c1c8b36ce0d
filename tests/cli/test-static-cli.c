/* The static command line, on a kernel that answers its system calls as 2.6.27 to 2.6.35 do. */
#include <signal.h>

#include "tests/support/old-kernel.h"

static const char *
as_on (const char *release)
{
  return textf ("'%s' %s", built_path ("tests/support/old-system-calls"), release);
}

START_TEST (a_plain_static_program_fails_as_it_does_on_the_real_kernels)
{
  ck_assert_int_eq (run_shell ("plain-static").status, 0);
  ck_assert_int_eq (run_shell ("%s plain-static", as_on ("2.6.28")).status, 128 + SIGSEGV);
  ck_assert_int_eq (run_shell ("%s plain-static", as_on ("2.6.35")).status, 1);
}
END_TEST

START_TEST (it_needs_no_library)
{
  const char *headers = shell_output ("readelf -l '%s'", built_path ("stashprof-cli"));

  assert_contains (headers, "LOAD");
  ck_assert_ptr_null (strstr (headers, "INTERP"));
}
END_TEST

/* The recorder is the child of the program that sets the filter. */
static void
interrupt_and_wait (GPid parent)
{
  shell_output ("kill -INT $(ps -o pid= --ppid %d)", parent);
  ck_assert_int_eq (signal_and_wait (parent, 0), 0);
}

START_TEST (it_records_the_whole_system_and_reads_what_it_wrote)
{
  old_kernel_prepare ();
  for (size_t i = 0; i < G_N_ELEMENTS (old_releases); i++)
    {
      const OldKernel kernel = old_kernel_boot (old_releases[i]);
      const char *cli = textf ("%s stashprof-cli", as_on (old_releases[i]));
      const GPid busy = start_shell ("sleep 1000");
      const GPid recorder =
          start_shell (textf ("%s record -a --engine sysprof --tracing-dir kernel 2> log", cli));

      wait_for_shell ("grep -q 'recording with the sysprof engine' log");
      wait_for_shell (textf ("grep -q sleep /proc/%d/comm", busy));
      old_kernel_feed (busy, 50);
      wait_for_shell (textf ("%s info --json profile.stashprof | grep -q '\"samples\": 50,'", cli));
      interrupt_and_wait (recorder);
      old_kernel_halt_as_found (&kernel);

      ck_assert_str_eq (shell_output ("%s convert profile.stashprof -o - --to folded", cli),
                        "sleep;[unknown] 50");
      ck_assert_str_eq (
          shell_output ("%s info --json profile.stashprof | jq -r '.notes[]' | grep -c truncated || :", cli),
          "0");
      shell_output ("rm log profile.stashprof");
    }
}
END_TEST

/* As many functions as the measured kernels have. */
static void
mount_kallsyms (void)
{
  shell_output ("awk 'BEGIN { for (i = 0; i < 16000; i++) printf \"ffffffff8%%07x T f%%d\\n\", i * 256, i }' "
                "> kallsyms && "
                "mount --bind kallsyms /proc/kallsyms");
}

/* Records 50 samples in the function `heavy` of a running program, and gives them as folded stacks. */
static const char *
record_heavy (const char *release, const char *limits)
{
  const OldKernel kernel = old_kernel_boot (release);
  const char *cli = textf ("%s %s stashprof-cli", limits, as_on (release));
  const GPid busy = start_shell ("split 1000000");
  const GPid recorder =
      start_shell (textf ("%s record -a --engine sysprof --tracing-dir kernel 2> log", cli));

  wait_for_shell ("grep -qi -e 'recording with' -e cannot -e error log");
  assert_contains (shell_output ("cat log"), "recording with the sysprof engine");
  wait_for_shell (textf ("grep -q split /proc/%d/maps", busy));
  ck_assert_int_eq (kill (busy, SIGSTOP), 0);
  shell_output ("p=%d; at=$((0x$(nm /proc/$p/exe | sed -n 's/ [Tt] heavy$//p'))); for i in $(seq 50); do "
                "printf \"$p 0 $i # %%s\\n\" \"0 0 $p\" '1 -2147483640 0' \"2 $at 0\" \"3 $p 1\"; done | cat "
                "> kernel/feed",
                busy);
  interrupt_and_wait (recorder);
  signal_and_wait (busy, SIGKILL);
  old_kernel_halt_as_found (&kernel);
  return shell_output ("rm log; %s convert profile.stashprof -o - --to folded", cli);
}

START_TEST (it_names_a_running_program)
{
  old_kernel_prepare ();
  mount_kallsyms ();
  ck_assert_str_eq (record_heavy ("2.6.35", ""), "split;heavy;f0_[k] 50");
}
END_TEST

/* Under strict overcommit, a board with 32 MB lets all its processes reserve about 14 MB that they can write
 * to. The second run gives the program 11 of these, and tells it only what /proc/meminfo would. */
START_TEST (it_records_in_32_mb)
{
  old_kernel_prepare ();
  mount_kallsyms ();
  ck_assert_str_eq (record_heavy ("2.6.28", "prlimit --as=33554432"), "split;heavy;f0_[k] 50");

  shell_output ("echo 'CommitLimit:  14000 kB' > meminfo && mount --bind meminfo /proc/meminfo");
  ck_assert_str_eq (record_heavy ("2.6.28", "prlimit --data=11534336"), "split;heavy;f0_[k] 50");
}
END_TEST

START_TEST (a_name_too_long_for_a_small_stack_stays_mangled)
{
  g_autofree char *pointers = g_strnfill (8000, 'P');

  write_file (
      "trace",
      textf ("#: stashprof-board 1\n#: symbol c1000000 T _Z1fI%siEvv\n#: symbol c1000100 T _Z1fIPiEvv\n"
             "1 0 5 # 0 0 1\n1 0 5 # 1 -1056964600 0\n1 0 5 # 1 -1056964300 0\n1 0 5 # 3 1 2\n",
             pointers));
  assert_contains (
      shell_output ("ulimit -s 512; ulimit -v 32768; stashprof-cli convert trace --to folded -o -"),
      ";f<int*>_[k];_Z1fIPPP");
}
END_TEST

START_TEST (it_names_frames_from_symbols_and_debug_information)
{
  shell_output ("stashprof-cli record -o - -- split 200 | stashprof-cli convert - --to perf -o perf.data");
  assert_contains (shell_output ("%s stashprof-cli report perf.data --json", as_on ("2.6.27")),
                   "\"name\": \"heavy\"");
}
END_TEST

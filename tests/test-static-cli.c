/* The static command line, on a kernel that answers its system calls as 2.6.27 to 2.6.35 do. */
#include <signal.h>

#include "tests/support/old-kernel.h"

static const char *
as_on (const char *release)
{
  return textf ("'%s' %s", built_path ("tests/old-system-calls"), release);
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
      const GPid busy = start_shell ("sleep 200");
      const GPid recorder =
          start_shell (textf ("%s record -a --engine sysprof --tracing-dir kernel 2> log", cli));

      wait_for_shell ("grep -q 'recording with the sysprof engine' log");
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

START_TEST (it_names_frames_from_symbols_and_debug_information)
{
  shell_output ("stashprof-cli record -o - -- split 200 | stashprof-cli convert - --to perf -o perf.data");
  assert_contains (shell_output ("%s stashprof-cli report perf.data --json", as_on ("2.6.27")),
                   "\"name\": \"heavy\"");
}
END_TEST

TEST_MAIN (a_plain_static_program_fails_as_it_does_on_the_real_kernels,
           it_needs_no_library,
           it_records_the_whole_system_and_reads_what_it_wrote,
           it_names_frames_from_symbols_and_debug_information)

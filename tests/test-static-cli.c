/* The static command line, on a kernel that answers its system calls as 2.6.27 to 2.6.35 do. */
#include <signal.h>

#include "tests/support/tracing.h"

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

TEST_MAIN (a_plain_static_program_fails_as_it_does_on_the_real_kernels)

/* What the README's commands do on a distribution that is not Debian. */
#include "tests/support/testing.h"

/* Runs scripts/run with another /etc/os-release, and with some programs unable to run. */
static Outcome
run_elsewhere (const char *lacking)
{
  require_root ();
  require_private_mounts ();
  write_file ("os-release", "ID=fedora\n");
  shell_output (
      "mount --bind os-release /etc/os-release; mkdir bin; for p in %s; do ln -s /bin/false bin/$p; done",
      lacking);
  return run_shell ("PATH=$PWD/bin:$PATH BUILD_DIR=$PWD/build '%s'", source_path ("scripts/run"));
}

START_TEST (missing_packages_are_named_and_nothing_is_built)
{
  const Outcome outcome = run_elsewhere ("dpkg-query apt-get pkg-config");

  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.err, "This is not Debian");
  assert_contains (outcome.err, "\n  libdw-dev (for libdw.pc)\n");
  ck_assert_ptr_null (strstr (outcome.err, "libc6-dev"));
  ck_assert (!g_file_test ("build", G_FILE_TEST_EXISTS));
}
END_TEST

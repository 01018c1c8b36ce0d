#include "tests/support/capped.h"

#include <dlfcn.h>

const char *
shell_caps (void)
{
  /* A sanitizer reserves terabytes of address space, so its own options replace ulimit -v. The limit on CPU
   * time is only there to end an endless loop. */
  if (dlsym (RTLD_DEFAULT, "__sanitizer_print_stack_trace") != NULL)
    return "ulimit -s 512; ulimit -t 200; export ASAN_OPTIONS=\"$ASAN_OPTIONS:hard_rss_limit_mb=1024:"
           "max_allocation_size_mb=1024:quarantine_size_mb=16\";";
  return "ulimit -s 512; ulimit -t 20; ulimit -v 1048576;";
}

void
write_deep_stacks (const char *path)
{
  g_autoptr (GString) text = g_string_new ("main;");

  for (int i = 1; i < DEEP_FRAMES / 2; i++)
    g_string_append_printf (text, "f%d;again;", i);
  write_file (path, g_string_append (text, "leaf 3\nmain;other 1\n")->str);
}

const char *
capped_output (const char *arguments)
{
  return shell_output ("%s stashprof-cli %s", shell_caps (), arguments);
}

void
assert_capped_fails (const char *arguments, const char *cause)
{
  const Outcome outcome = run_shell ("%s stashprof-cli %s", shell_caps (), arguments);

  ck_assert_msg (outcome.status == 1 && strstr (outcome.err, cause) != NULL,
                 "%s: status %d, and \"%s\" was expected in:\n%.2000s", arguments, outcome.status, cause,
                 outcome.err);
}

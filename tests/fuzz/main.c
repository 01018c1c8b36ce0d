/* What libFuzzer calls. FUZZ_TARGET names the target. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/fuzz/targets.h"

int LLVMFuzzerInitialize (int *argc, char ***argv);
int LLVMFuzzerTestOneInput (const uint8_t *bytes, size_t size);

static const FuzzTarget *target;

/* GLib ends a program with SIGTRAP, for which libFuzzer would not keep the input. */
static void
on_trap (G_GNUC_UNUSED int number)
{
  abort ();
}

/* Replaces madvise(), because prefaulting large tables would take much of each run. */
int
madvise (G_GNUC_UNUSED void *addr, G_GNUC_UNUSED size_t len, G_GNUC_UNUSED int advice)
{
  return 0;
}

int
LLVMFuzzerInitialize (G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  signal (SIGTRAP, on_trap);
  /* Stay below libFuzzer's memory limit, which the program cannot detect. */
  g_setenv ("STASHPROF_MAX_MEMORY_MIB", "256", FALSE);
  target = fuzz_targets_find (g_getenv ("FUZZ_TARGET"));
  if (target != NULL)
    return 0;
  fputs ("Set FUZZ_TARGET to one of:\n", stderr);
  for (target = fuzz_targets; target->name != NULL; target++)
    puts (target->name);
  exit (2);
}

int
LLVMFuzzerTestOneInput (const uint8_t *bytes, size_t size)
{
  target->run (bytes, size, target->data);
  return 0;
}

/* Start, Stop and Reset a thousand times, as the window does, on the real kernel. */
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>

#include "tests/support/tracing.h"

enum
{
  N_CYCLES = 1000,
  N_FTRACE_CYCLES = 30, /* the kernel takes over 0.1 s to remove an instance */
  N_WARM_CYCLES = 4,    /* libraries fill their caches in these */
  SAMPLED_EVERY = 200,
  SLACK_BYTES = 16 << 10, /* less than a leak of the smallest block in each cycle */
};

static int
count_entries (const char *path, const char *prefix)
{
  g_autoptr (GDir) dir = g_dir_open (path, 0, NULL);
  int count = 0;

  ck_assert_ptr_nonnull (dir);
  for (const char *name; (name = g_dir_read_name (dir)) != NULL;)
    count += g_str_has_prefix (name, prefix);
  return count;
}

static size_t
count_allocated_bytes (void)
{
  size_t (*const count_by_sanitizer) (void) = dlsym (RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
  const struct mallinfo2 info = mallinfo2 ();

  return count_by_sanitizer != NULL ? count_by_sanitizer () : info.uordblks + info.hblkhd;
}

static void
run_cycles (Collector *collector, GPid target, int n_cycles)
{
  for (int i = 0; i < n_cycles; i++)
    {
      assert_succeeds (collector_start (collector, &error));
      if (i % SAMPLED_EVERY == 0)
        {
          kill (target, SIGCONT);
          wait_for_samples (collector, 1);
          kill (target, SIGSTOP);
        }
      if (i % 2 == 0)
        collector_reset (collector);
      assert_succeeds (collector_stop (collector, &error));
      collector_reset (collector);
    }
}

static void
assert_no_leak (const char *engine, int n_cycles)
{
  g_autoptr (Collector) collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options = { 0 };
  const GPid target = start_shell ("split 1000000");

  require_private_mounts ();
  shell_output ("mkdir tracing && mount -t tracefs none tracing");
  record_options_init (&options);
  options.engine = g_strdup (engine);
  options.unwind = UNWIND_FP;
  g_array_append_val (options.pids, target);
  collector_set_record_options (collector, &options);

  const int n_descriptors = count_entries ("/proc/self/fd", "");

  run_cycles (collector, target, N_WARM_CYCLES);

  const size_t n_bytes = count_allocated_bytes ();

  run_cycles (collector, target, n_cycles);
  ck_assert_uint_le (count_allocated_bytes (), n_bytes + SLACK_BYTES);
  ck_assert_int_eq (count_entries ("/proc/self/fd", ""), n_descriptors);
  ck_assert_int_eq (count_entries ("tracing/instances", textf ("stashprof-%d-", getpid ())), 0);
  ck_assert_str_eq (run_shell ("grep -c perf_event /proc/%d/maps", getpid ()).out, "0\n");
  signal_and_wait (target, SIGKILL);
  ck_assert_str_eq (run_shell ("pgrep -P %d | grep -vx $$ | wc -l", getpid ()).out, "0\n");
}

START_TEST (the_perf_engine_leaks_nothing)
{
  assert_no_leak ("perf", N_CYCLES);
}
END_TEST

START_TEST (the_ftrace_engine_leaks_nothing)
{
  assert_no_leak ("ftrace", g_getenv ("STASHPROF_LONG_TESTS") != NULL ? N_CYCLES : N_FTRACE_CYCLES);
}
END_TEST

/* Blocks in the caches of malloc and GLib would count as allocated. Both read their settings at startup, so
 * the program runs itself again with the caches off. */
__attribute__ ((constructor)) static void
restart_without_caches (G_GNUC_UNUSED int argc, char **argv)
{
  if (g_getenv ("GLIBC_TUNABLES") != NULL)
    return;
  g_setenv ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", TRUE);
  g_setenv ("G_SLICE", "always-malloc", TRUE);
  execv ("/proc/self/exe", argv);
}

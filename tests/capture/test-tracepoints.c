/* Tracepoints by name, `kmem`, and all kinds together, on the real kernel. */
#include <sys/syscall.h>

#include "tests/support/traced.h"

/* The reads of three bytes among the samples of raw_syscalls:sys_enter. */
static size_t
count_short_reads (const Samples *calls)
{
  size_t n_reads = 0;

  for (size_t i = 0; i < samples_get_length (calls); i++)
    n_reads += extra_of (calls, i, "id").number == SYS_read && extra_of (calls, i, "args[2]").number == 3;
  return n_reads;
}

START_TEST (a_tracepoint_is_counted_by_stack_with_its_fields)
{
  require_tracepoints ();

  g_autoptr (Recording) recording =
      record_traced ("-e raw_syscalls:sys_enter,sched:sched_process_exit -- files flood 250", NULL);
  const Samples *calls = samples_of_kind (recording, "raw_syscalls:sys_enter");
  const Samples *exits = samples_of_kind (recording, "sched:sched_process_exit");

  ck_assert_uint_eq (count_short_reads (calls), 250);
  ck_assert_uint_eq (weight_under (recording, "raw_syscalls:sys_enter", "flood"), 252);
  ck_assert_uint_eq (samples_get_length (exits), 1);
  ck_assert_str_eq (extra_of (exits, 0, "comm").text, "files");
  ck_assert_str_eq (samples_get_kind (exits)->unit, UNIT_EVENTS);
}
END_TEST

/* "NAME:TYPE " for each field. */
static const char *
describe_fields (const Samples *samples)
{
  const KindInfo *kind = samples_get_kind (samples);
  const char *text = "";

  for (uint32_t i = 0; i < kind->n_extras; i++)
    text = textf ("%s%s:%d ", text, kind->extras[i].name, kind->extras[i].type);
  return text;
}

START_TEST (fields_are_the_same_live_and_from_perf_data)
{
  /* With an array of numbers, a string in place and a __data_loc string. */
  static const char *const names[] = { "raw_syscalls:sys_enter", "sched:sched_process_exit",
                                       "sched:sched_process_exec" };
  const char *arguments = textf ("-e %s,%s,%s -- files flood 250", names[0], names[1], names[2]);

  require_tracepoints ();
  require_program ("perf");
  shell_output ("perf record -q --no-buildid-cache --no-bpf-event -o perf.data %s", arguments);

  g_autoptr (Recording) live = record_traced (arguments, NULL);
  g_autoptr (Recording) read = recording_from_file ("perf.data", NULL);

  for (size_t i = 0; i < G_N_ELEMENTS (names); i++)
    ck_assert_str_eq (describe_fields (samples_of_kind (read, names[i])),
                      describe_fields (samples_of_kind (live, names[i])));
  ck_assert_uint_eq (count_short_reads (samples_of_kind (read, names[0])), 250);
  ck_assert_str_eq (extra_of (samples_of_kind (read, names[1]), 0, "comm").text, "files");
  ck_assert_str_eq (extra_of (samples_of_kind (read, names[2]), 0, "filename").text,
                    extra_of (samples_of_kind (live, names[2]), 0, "filename").text);
}
END_TEST

/* Some kernels give it to the events of both threads. */
START_TEST (a_wakeup_counts_once)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e sched:sched_waking -- waits", NULL);

  ck_assert_uint_eq (count_handovers (recording), 1);
  ck_assert_uint_eq (recording_get_n_processes (recording), 1);
}
END_TEST

START_TEST (all_kinds_work_together)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced (
      "-e cpu,wait,io,kmem,sched:sched_process_exec -- sh -c 'files; waits compete; waits chat 3'", NULL);
  const Samples *execs = samples_of_kind (recording, "sched:sched_process_exec");

  assert_contains (folded_of (recording, "cpu"), ";main;measure;spin");
  assert_contains (folded_of (recording, "wait"), ";main;measure;spin");
  assert_contains (folded_of (recording, "io"), ";main;read_every_way;");
  ck_assert_uint_eq (samples_get_length (execs), 4);
  ck_assert (g_str_has_suffix (extra_of (execs, 1, "filename").text, "/files"));

  /* Each of the four pipes has an array of 16 buffers, of 24 bytes or more. */
  ck_assert_uint_ge (weight_under (recording, "kmem", "pipe"), 4 * 16 * 24);
  ck_assert_uint_eq (weight_under (recording, "kmem", "pipe") % 8, 0);
}
END_TEST

START_TEST (every_kind_copies_the_stack_size_that_was_asked_for)
{
  static const char *const kinds[] = { "wait", "io", "page-faults" };

#ifndef __x86_64__
  skip_test ("stacks are copied on x86-64 only");
#endif
  require_tracepoints ();

  g_autoptr (Recording) large = record_traced ("-e wait,io,page-faults --stack-size 32K -- waits deep", NULL);
  g_autoptr (Recording) small = record_traced ("-e wait,io,page-faults --stack-size 16K -- waits deep", NULL);

  for (size_t i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      assert_contains (folded_of (large, kinds[i]), ";main;with_large_frame;wait_and_fault");
      assert_contains (folded_of (small, kinds[i]), ";[truncated];with_large_frame;wait_and_fault");
    }
}
END_TEST

/* In the /proc that the profiler sees, the command's pid is that of a process with `decoy` open. */
START_TEST (proc_of_another_pid_namespace_names_no_file)
{
  require_tracepoints ();
  require_program ("unshare");
  if (run_shell ("unshare -pf --mount-proc true").status != 0)
    skip_test ("no pid namespace can be made here");
  write_file ("script", "exec 3> decoy 4> decoy\n"
                        "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 1000 & done\n"
                        "exec 3>&- 4>&-\n"
                        "unshare -pf " RECORD_TRACED " -e io -- files\n");
  shell_output ("unshare -pf --mount-proc sh script");

  const char *files = shell_output ("stashprof-cli report traced --files");

  assert_contains (files, "data");
  ck_assert_pstr_eq (strstr (files, "decoy"), NULL);
}
END_TEST

START_TEST (what_the_kernel_allocates_for_the_profiler_is_left_out)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e kmem -- sh -c 'true | waits chat 3'", NULL);

  assert_contains (folded_of (recording, "kmem"), ";alloc_pipe_info");
  ck_assert_pstr_eq (strstr (folded_of (recording, "kmem"), ";perf_event_"), NULL);
}
END_TEST

static void
assert_refused (const char *line, const char *message)
{
  const Outcome outcome = run_shell ("%s -- true", line);

  ck_assert_int_eq (outcome.status, 1);
  assert_contains (outcome.err, message);
}

START_TEST (what_cannot_be_recorded_says_why)
{
  require_tracepoints ();
  require_program ("setpriv");

  const char *mounts = shell_output ("cat /proc/mounts");

  assert_refused (RECORD_TRACED " -e sched:wakeup", "sched:sched_wakeup");
  assert_refused (RECORD_TRACED " -e sched:nothing", "It has sched:");
  assert_refused (RECORD_TRACED " -e ../events/sched:sched_switch", "no tracepoint called");
  assert_refused ("touch trace_pipe; " RECORD_TRACED " -e io --unwind dwarf --tracing-dir .",
                  "not in the kernel's tracefs");
  assert_refused ("stashprof-cli record --engine ftrace -e kmem", "Use --engine perf");
  assert_contains (run_shell ("stashprof-cli doctor --engine perf -p $$").out, "ok       -e io");
  ck_assert_str_eq (shell_output ("cat /proc/mounts"), mounts);

  shell_output ("cp $(command -v stashprof-cli) . && chmod 777 .");
  assert_refused ("setpriv --reuid 65534 --regid 65534 --clear-groups ./" RECORD_TRACED " -e io", "sudo");
}
END_TEST

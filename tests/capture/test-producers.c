/* Real producers, linked against Sysprof's library, in real recordings. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "tests/support/foreign.h"
#include "tests/support/tracing.h"

#define RECORD "stashprof-cli record -o out.stashprof "
#define RECORD_STREAMS RECORD "--engine none "

static Recording *
open_output (void)
{
  return recording_from_file ("out.stashprof", NULL);
}

static size_t
count_marks (const Recording *recording, const char *name)
{
  size_t count = 0;

  for (size_t i = 0; i < recording_get_n_marks (recording); i++)
    count += g_str_equal (recording_get_mark (recording, i)->name, name);
  return count;
}

/* "NAME=VALUE" for each reading, sorted. */
static const char *
list_readings (const Recording *recording)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (size_t i = 0; i < recording_get_n_counter_values (recording); i++)
    {
      const CounterValue *reading = recording_get_counter_value (recording, i);
      const Counter *counter = recording_get_counter (recording, reading->counter);

      if (g_str_equal (counter->group, "test"))
        g_string_append_printf (text, "%s=%g\n", counter->name, reading->value);
    }
  write_file ("readings", text->str);
  return shell_output ("LC_ALL=C sort readings | xargs");
}

START_TEST (marks_counters_and_logs_of_several_programs_show_beside_samples)
{
  shell_output (RECORD "--engine perf -- sh -c 'producer ring a 3000 & producer ring b 20 & "
                       "producer trace c 30 & producer trace d 40 & i=0; while [ $i -lt 50000 ]; do "
                       "i=$((i + 1)); done; wait'");

  g_autoptr (Recording) recording = open_output ();

  ck_assert_uint_eq (count_marks (recording, "a"), 6000);
  ck_assert_uint_eq (count_marks (recording, "b"), 40);
  ck_assert_uint_eq (count_marks (recording, "c"), 30);
  ck_assert_uint_eq (count_marks (recording, "d"), 40);
  ck_assert_uint_eq (count_marks (recording, "warning"), 6);
  ck_assert_str_eq (list_readings (recording), "a-thread=3007 a=3000 b-thread=27 b=20 c=30 d=40");
  ck_assert_uint_gt (recording_count_samples (recording, "cpu"), 0);
  ck_assert_str_eq (folded_of (recording, "stream"), "producer;c 30\nproducer;d 40\n");
  ck_assert (!has_note (recording, "cut off"));
}
END_TEST

START_TEST (a_ring_wraps_and_the_trace_file_grows_without_loss)
{
  shell_output (RECORD_STREAMS "-- sh -c 'producer ring a 25000 & producer trace b 25000; wait'");

  g_autoptr (Recording) recording = open_output ();

  ck_assert_uint_eq (count_marks (recording, "a"), 50000);
  ck_assert_uint_eq (count_marks (recording, "b"), 25000);
  assert_contains (folded_of (recording, "cpu"), ";b 25000\n");
  ck_assert_uint_eq (recording_get_n_notes (recording), 0);
}
END_TEST

START_TEST (external_unwinders_come_through_a_fifo_a_descriptor_and_a_file)
{
  shell_output ("mkfifo fifo; producer unwind from-file 10 > file; "
                "(sleep 0.2; producer unwind from-fifo 3000 > fifo) & "
                "producer unwind from-pipe 200 | " RECORD_STREAMS
                "--stream fifo --stream fd:5 --stream file 5<&0");

  g_autoptr (Recording) recording = open_output ();

  ck_assert_str_eq (folded_of (recording, "cpu"), "target;run_unwind;from-fifo 3000\n"
                                                  "target;run_unwind;from-file 10\n"
                                                  "target;run_unwind;from-pipe 200\n");
  ck_assert_str_eq (recording_find_fact (recording, FACT_ENGINE), "none");
  ck_assert_uint_eq (recording_get_n_notes (recording), 0);
}
END_TEST

START_TEST (an_endless_producer_and_a_broken_one_leave_the_rest_alone)
{
  const Outcome outcome = run_shell ("mkfifo fifo; producer flood fast 0 > fifo & "
                                     "yes | " RECORD_STREAMS "--stream fifo --stream - -- producer ring a 5"
                                     "; wait");

  ck_assert_int_eq (outcome.status, 0);

  g_autoptr (Recording) recording = open_output ();

  ck_assert_uint_eq (count_marks (recording, "a"), 10);
  assert_contains (outcome.err, "The stream - was cut off: it is not a Sysprof capture");
}
END_TEST

/* The first 300 bytes of a capture end inside a frame. */
START_TEST (half_a_frame_is_a_fault_only_once_its_writer_is_gone)
{
  shell_output ("mkfifo fifo; producer unwind u 100 | head -c 300 > half");
  ck_assert_ptr_null (strstr (
      shell_output ("exec 3<> fifo; cat half >&3;" RECORD_STREAMS "--stream fifo -- true 2>&1"), "cut off"));
  assert_contains (shell_output ("cat half | " RECORD_STREAMS "--stream - 2>&1"), "it ends inside the frame");
}
END_TEST

START_TEST (a_program_that_scribbles_loses_only_its_own_rings)
{
  shell_output (RECORD_STREAMS "-- sh -c 'producer scribble x 40 && producer ring a 5'");

  g_autoptr (Recording) recording = open_output ();

  ck_assert_uint_eq (count_marks (recording, "a"), 10);
  ck_assert (has_note (recording, "its write position lies outside the ring"));
  ck_assert (has_note (recording, "has an impossible size"));
}
END_TEST

START_TEST (the_rings_of_ended_processes_are_given_back)
{
  shell_output (RECORD_STREAMS "-- sh -c 'count () { ls -l /proc/$PPID/fd | grep -c sysprof-ring; }; "
                               "for i in $(seq 20); do producer ring a 1; done; "
                               "while [ $(count) != 0 ]; do sleep 0.1; done'");

  g_autoptr (Recording) recording = open_output ();

  ck_assert_uint_eq (count_marks (recording, "a"), 40);
}
END_TEST

START_TEST (a_producer_outlives_a_recorder_that_stops_or_is_killed)
{
  static const int signals[] = { SIGINT, SIGKILL };

  for (size_t i = 0; i < G_N_ELEMENTS (signals); i++)
    {
      const GPid recorder = start_shell (RECORD_STREAMS "-- sh -c 'producer outlive p 5000 & wait' 2> log");

      wait_for_shell ("test -e p.ready");
      signal_and_wait (recorder, signals[i]);
      write_file ("p.go", "");
      wait_for_shell ("test -e p.done && rm p.*");
    }
}
END_TEST

START_TEST (a_producer_runs_on_through_a_pause)
{
  g_autoptr (Collector) collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.engine = g_strdup (ENGINE_NONE);
  options.command = g_strsplit ("sh|-c|producer outlive p 5000; producer outlive q 3", "|", -1);
  collector_set_record_options (collector, &options);
  assert_succeeds (collector_start (collector, &error));
  wait_for_shell ("test -e p.ready");
  assert_succeeds (collector_set_tracing (collector, false, &error));
  wait_for_shell ("touch p.go; test -e q.ready");
  assert_succeeds (collector_set_tracing (collector, true, &error));
  wait_for_shell ("touch q.go; test -e q.done");
  assert_succeeds (collector_stop (collector, &error));

  g_autoptr (Recording) recording = collector_get_recording (collector);

  ck_assert_uint_eq (count_marks (recording, "early"), 1);
  ck_assert_uint_eq (count_marks (recording, "p"), 0);
  ck_assert_uint_eq (count_marks (recording, "q"), 9);
}
END_TEST

START_TEST (a_plain_command_keeps_its_low_descriptors)
{
  static const char list[] = "sh -c 'for n in 3 4 5 6 7 8 9; do test -e /proc/$$/fd/$n && echo $n; done; "
                             "echo ${SYSPROF_TRACE_FD:+trace} ${SYSPROF_CONTROL_FD:+control}'";
  const char *plain = shell_output ("%s", list);

  ck_assert_str_eq (shell_output (RECORD_STREAMS "-- %s", list), textf ("%strace control", plain));
  refuse_system_calls (SYS_memfd_create, SYS_memfd_create, ENOSYS);
  ck_assert_str_eq (shell_output (RECORD_STREAMS "-- %s", list), plain);
}
END_TEST

START_TEST (wrong_calls_are_named)
{
  static const struct
  {
    const char *arguments;
    int status;
    const char *message;
  } calls[] = {
    { "", 2, "--engine none samples nothing itself" },
    { "-e cpu -- true", 2, "-e cpu needs an engine" },
    { "--stream fd:x", 2, "as in fd:3, not \"fd:x\"" },
    { "--stream fd:3 3<&-", 1, "fd:3: it is not open for reading" },
    { "--stream missing", 1, "cannot open the stream missing: No such file" },
    { "--stream .", 1, "it is a directory" },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (calls); i++)
    {
      const Outcome outcome = run_shell (RECORD_STREAMS "%s", calls[i].arguments);

      assert_contains (outcome.err, calls[i].message);
      ck_assert_int_eq (outcome.status, calls[i].status);
    }
}
END_TEST

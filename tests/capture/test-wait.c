/* `wait` on the real kernel, against what the workload measures itself. */
#include <signal.h>
#include <unistd.h>

#include "bpf/interface.h"
#include "lib/os/thread.h"
#include "tests/support/io-calls.h"

#define MS (NS_PER_SECOND / 1000)

/* Two tests with one body, which has `unwind`. */
#define START_TEST_BOTH_WAYS(name)                                                                           \
  static void name (UnwindMode unwind);                                                                      \
  START_TEST (name##_with_ebpf)                                                                              \
  {                                                                                                          \
    require_kernel_io ();                                                                                    \
    name (UNWIND_KERNEL);                                                                                    \
  }                                                                                                          \
  START_TEST (name##_without_ebpf)                                                                           \
  {                                                                                                          \
    require_tracepoints ();                                                                                  \
    name (UNWIND_DWARF);                                                                                     \
  }                                                                                                          \
  static void name (UnwindMode unwind)

static Recording *
record_waits (UnwindMode unwind, const char *arguments, const char **out)
{
  return record_traced (textf ("-e wait --unwind %s %s", unwind_mode_names[unwind], arguments), out);
}

static Collector *
collect_waits (UnwindMode unwind, GPid pid)
{
  Collector *collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.events = g_strsplit (kind_wait.name, ",", -1);
  options.unwind = unwind;
  g_array_append_val (options.pids, pid);
  collector_set_record_options (collector, &options);
  assert_succeeds (collector_start (collector, &error));
  return collector;
}

/* The folded stacks that ended the sleeps in a function, in the last recording. */
static const char *
wakers_of (const char *function)
{
  return shell_output ("stashprof-cli convert traced --wakers-of %s --where state=sleeping --to folded -o -",
                       function);
}

static void
assert_matches (const char *text, const char *pattern)
{
  ck_assert_msg (g_regex_match_simple (pattern, text, 0, 0), "%s does not match:\n%s", pattern, text);
}

static void
assert_as_measured (Recording *recording, const char *out, const char *function)
{
  const double measured_ns = (double) printed_number (out, function);

  ck_assert_double_eq_tol ((double) weight_under (recording, "wait", function), measured_ns,
                           measured_ns / 10);
}

static bool
is_of_main_thread (const Recording *recording, const Samples *waits, size_t index)
{
  const RecordedThread thread = recording_get_thread (recording, samples_get (waits, index).thread);

  return thread.tid == recording_get_process (recording, thread.process).pid;
}

/* The main thread's longest wait whose text extra has this value. */
static size_t
find_wait (const Recording *recording, WaitExtra extra, const char *text)
{
  const Samples *waits = samples_of_kind (recording, "wait");
  size_t found = SIZE_MAX;

  for (size_t i = 0; i < samples_get_length (waits); i++)
    if (is_of_main_thread (recording, waits, i) &&
        g_strcmp0 (samples_get_extra (waits, i, extra).text, text) == 0 &&
        (found == SIZE_MAX || samples_get (waits, i).weight > samples_get (waits, found).weight))
      found = i;
  ck_assert_msg (found != SIZE_MAX, "no wait has %s", text);
  return found;
}

static uint64_t
count_main_waits (const Recording *recording)
{
  const Samples *waits = samples_of_kind (recording, "wait");
  uint64_t count = 0;

  for (size_t i = 0; i < samples_get_length (waits); i++)
    if (is_of_main_thread (recording, waits, i))
      count += (uint64_t) samples_get_extra (waits, i, WAIT_EXTRA_COUNT).number;
  return count;
}

static GPid
start_sleeper (void)
{
  const GPid pid = start_shell ("waits forever > ready");

  wait_for_shell (textf ("test -s ready && grep -q '^State:.S' /proc/%d/status", pid));
  return pid;
}

static int64_t
sum_waits (Collector *collector)
{
  g_autoptr (Recording) recording = collector_get_recording (collector);
  const KindId kind = recording_find_kind (recording, "wait");

  return kind != ID_NONE ? (int64_t) samples_get_weight (recording_get_samples (recording, kind)) : 0;
}

START_TEST_BOTH_WAYS (a_sleep_and_a_lock_land_on_their_stacks)
{
  const char *out;

  g_autoptr (Recording) recording = record_waits (unwind, "-- waits", &out);
  const Samples *waits = samples_of_kind (recording, "wait");
  const size_t lock = find_wait (recording, WAIT_EXTRA_WAKER, "holder");
  const int64_t runnable_ns = samples_get_extra (waits, lock, WAIT_EXTRA_RUNNABLE_NS).number;

  ck_assert_int_ge (weight_under (recording, "wait", "take_nap"), 199 * MS);
  ck_assert_int_ge (weight_under (recording, "wait", "take_lock"), 90 * MS);
  assert_as_measured (recording, out, "take_nap");
  assert_as_measured (recording, out, "take_lock");
  assert_contains (folded_of (recording, "wait"), ";main;measure;take_nap;");
  assert_contains (folded_of (recording, "wait"), ";do_nanosleep_[k] ");
  ck_assert_str_eq (samples_get_extra (waits, lock, WAIT_EXTRA_STATE).text, WAIT_SLEEPING);
  ck_assert (runnable_ns > 0 && (uint64_t) runnable_ns < samples_get (waits, lock).weight);
}
END_TEST

START_TEST_BOTH_WAYS (preemption_is_told_from_sleep)
{
  const char *out;

  g_autoptr (Recording) recording = record_waits (unwind, "-- waits compete", &out);
  const Samples *waits = samples_of_kind (recording, "wait");
  const size_t turn = find_wait (recording, WAIT_EXTRA_STATE, WAIT_PREEMPTED);

  assert_as_measured (recording, out, "spin");
  ck_assert_int_eq (samples_get_extra (waits, turn, WAIT_EXTRA_RUNNABLE_NS).number,
                    samples_get (waits, turn).weight);
  ck_assert_int_eq (samples_get_extra (waits, turn, WAIT_EXTRA_WAKER_TID).number, -1);
  ck_assert_int_gt (samples_get_extra (waits, turn, WAIT_EXTRA_NEXT_TID).number, 0);
  ck_assert_ptr_nonnull (samples_get_extra (waits, turn, WAIT_EXTRA_NEXT).text);
}
END_TEST

START_TEST_BOTH_WAYS (a_new_thread_waits_for_its_first_turn)
{
  g_autoptr (Recording) recording = record_waits (unwind, "-- waits compete", NULL);
  const Samples *waits = samples_of_kind (recording, "wait");
  size_t first = 0;

  while (first < samples_get_length (waits) && is_of_main_thread (recording, waits, first))
    first++;
  ck_assert_uint_lt (first, samples_get_length (waits));

  const Sample wait = samples_get (waits, first);

  ck_assert_int_eq (wait.time_ns, recording_get_thread (recording, wait.thread).start_ns);
  ck_assert_uint_eq (weight_under (recording, "wait", "[starting]"), wait.weight);
  ck_assert_int_eq (samples_get_extra (waits, first, WAIT_EXTRA_RUNNABLE_NS).number, wait.weight);
  ck_assert_str_eq (samples_get_extra (waits, first, WAIT_EXTRA_WAKER).text, "waits");
}
END_TEST

START_TEST_BOTH_WAYS (short_waits_are_summed_and_all_counted)
{
  const char *out;

  g_autoptr (Recording) recording = record_waits (unwind, "--min-duration 400000 -- waits chat 2000", &out);
  const uint64_t n_switches = printed_number (out, "switches");
  int64_t start_ns;
  int64_t end_ns;

  /* The kernel's count starts before the recording, and ends before the program does. */
  ck_assert_double_eq_tol ((double) count_main_waits (recording), (double) n_switches, 20);

  /* Both threads may have a sum of sleeps and one of preemptions each 20 ms. Starts and exits add a few. */
  recording_get_span (recording, &start_ns, &end_ns);
  ck_assert_uint_le (samples_get_length (samples_of_kind (recording, "wait")),
                     4 * (end_ns - start_ns) / (20 * MS) + 40);
  ck_assert_uint_gt (weight_under (recording, "wait", "[short waits]"), 0);
}
END_TEST

START_TEST_BOTH_WAYS (an_old_sleeper_counts_live_and_through_pause_and_reset)
{
  const GPid pid = start_sleeper ();
  g_autoptr (Collector) collector = collect_waits (unwind, pid);

  wait_until (sum_waits (collector) > 0);

  const int64_t reset_ns = clock_now_ns ();

  reset_and_wait (collector);
  assert_succeeds (collector_set_tracing (collector, false, &error));

  g_autoptr (Recording) second = collector_get_recording (collector);
  const int64_t paused_ns = clock_now_ns ();

  /* The pause ends the wait so far, which then arrives as a sample. */
  wait_until (sum_waits (collector) > 0);

  const int64_t before_pause_ns = sum_waits (collector);
  const int64_t resumed_ns = clock_now_ns ();

  assert_succeeds (collector_set_tracing (collector, true, &error));
  wait_until (sum_waits (collector) >= before_pause_ns + 100 * MS);
  assert_succeeds (collector_stop (collector, &error));
  signal_and_wait (pid, SIGKILL);

  const Samples *waits = samples_of_kind (second, "wait");

  ck_assert_uint_eq (weight_under (second, "wait", "wait_for_ever"), sum_waits (collector));
  assert_contains (folded_of (second, "wait"), "waits;_start;");
  for (size_t i = 0; i < samples_get_length (waits); i++)
    {
      const Sample wait = samples_get (waits, i);

      ck_assert_int_ge (wait.time_ns, reset_ns);
      ck_assert (wait.time_ns + (int64_t) wait.weight <= paused_ns || wait.time_ns >= resumed_ns);
    }
}
END_TEST

static Recording *
record_stop_and_go (UnwindMode unwind)
{
  const GPid pid = start_sleeper ();
  g_autoptr (Collector) collector = collect_waits (unwind, pid);
  Recording *recording = collector_get_recording (collector);

  kill (pid, SIGSTOP);
  wait_for_shell (textf ("grep -q '^State:.T' /proc/%d/status", pid));
  kill (pid, SIGCONT);
  wait_for_shell (textf ("grep -q '^State:.S' /proc/%d/status", pid));
  assert_succeeds (collector_stop (collector, &error));
  signal_and_wait (pid, SIGKILL);
  return recording;
}

START_TEST_BOTH_WAYS (a_stopped_process_is_told_apart)
{
  g_autoptr (Recording) recording = record_stop_and_go (unwind);
  const Samples *waits = samples_of_kind (recording, "wait");
  size_t n_stops = 0;

  for (size_t i = 0; i < samples_get_length (waits); i++)
    if (g_str_equal (samples_get_extra (waits, i, WAIT_EXTRA_STATE).text, WAIT_STOPPED))
      n_stops += (size_t) samples_get_extra (waits, i, WAIT_EXTRA_COUNT).number;
  ck_assert_uint_eq (n_stops, 1);
}
END_TEST

/* Nothing is drained while the workload fills the rings several times over. */
START_TEST_BOTH_WAYS (a_loss_is_counted_and_makes_no_false_wait)
{
  const char *out;
  g_autoptr (Recording) recording =
      record_overflow (unwind == UNWIND_KERNEL ? "-e wait --unwind kernel" : "-e wait --unwind fp",
                       "waits chat 15000", "waits", &out);
  const Samples *waits = samples_of_kind (recording, "wait");
  g_autofree int64_t *ends_ns = g_new0 (int64_t, recording_get_n_threads (recording));

  ck_assert_uint_gt (recording_sum_losses (recording, LOSS_LOST).count, 0);
  for (size_t i = 0; i < samples_get_length (waits); i++)
    {
      const Sample wait = samples_get (waits, i);

      ends_ns[wait.thread] = MAX (ends_ns[wait.thread], wait.time_ns + (int64_t) wait.weight);
    }

  /* The exit of the answering thread was lost. Its last wait must not be extended to the recording's end. */
  for (ThreadId id = 0; id < recording_get_n_threads (recording); id++)
    if (g_strcmp0 (recording_get_thread (recording, id).name, "answerer") == 0)
      {
        int64_t start_ns;
        int64_t end_ns;

        recording_get_span (recording, &start_ns, &end_ns);
        ck_assert_int_lt (ends_ns[id], end_ns - (int64_t) printed_number (out, "take_nap"));
        return;
      }
  ck_abort_msg ("the recording has no thread that chatted");
}
END_TEST

/* Of the collector that runs in this process. */
static SharedState *
find_shared_state (void)
{
  const char *start = shell_output ("sed -n '/bpf-map/{s/-.*//p;q}' /proc/%d/maps", getpid ());

  return GSIZE_TO_POINTER (g_ascii_strtoull (start, NULL, 16));
}

START_TEST (a_wait_ends_though_the_program_misses_the_arrival)
{
  require_kernel_io ();

  const GPid pid = start_sleeper ();
  g_autoptr (Collector) collector = collect_waits (UNWIND_KERNEL, pid);
  g_autoptr (Recording) recording = collector_get_recording (collector);
  SharedState *state = find_shared_state ();

  kill (pid, SIGSTOP);
  wait_for_shell (
      textf ("grep -q '^State:.T' /proc/%d/status && grep -qv running /proc/%d/syscall", pid, pid));
  ck_assert (state->records_waits);
  state->records_waits = false;

  const int64_t continued_ns = clock_now_ns ();

  kill (pid, SIGCONT);
  wait_for_shell (textf ("grep -q '^State:.S' /proc/%d/status", pid));

  const int64_t ran_ns = clock_now_ns ();

  assert_succeeds (collector_stop (collector, &error));
  signal_and_wait (pid, SIGKILL);

  const Samples *waits = samples_of_kind (recording, "wait");
  const Sample last = samples_get (waits, samples_get_length (waits) - 1);

  ck_assert_int_gt (last.time_ns + (int64_t) last.weight, continued_ns);
  ck_assert_int_lt (last.time_ns + (int64_t) last.weight, ran_ns);
}
END_TEST

START_TEST (a_wait_has_the_stack_that_ended_it)
{
  require_kernel_io ();

  g_autoptr (Recording) recording = record_waits (UNWIND_KERNEL, "-- waits", NULL);

  assert_matches (wakers_of ("take_lock"), "^waits;[^\\n]*;hold_lock;[^\\n]*;futex_wake_\\[k\\] \\d+$");
  ck_assert_uint_eq (weight_matching (recording, "wait", "bpf_|traceiter|;__schedule_|;schedule_\\[k\\] "),
                     0);
}
END_TEST

START_TEST (a_timer_is_not_taken_for_the_thread_that_it_interrupts)
{
  require_kernel_io ();
  recording_unref (record_waits (UNWIND_KERNEL, "-- waits nap-beside-rival", NULL));
  assert_matches (wakers_of ("take_nap"),
                  "^\\[interrupt\\];__(sysvec|common)([^;]*_\\[k\\];)+hrtimer_wakeup_\\[k\\] \\d+$");
}
END_TEST

START_TEST (a_waker_outside_the_target_has_a_name_and_no_stack)
{
  require_kernel_io ();

  g_autoptr (Recording) recording = record_stop_and_go (UNWIND_KERNEL);
  const Samples *waits = samples_of_kind (recording, "wait");
  const size_t stop = find_wait (recording, WAIT_EXTRA_WAKER, shell_output ("cat /proc/%d/comm", getpid ()));

  ck_assert_int_eq (samples_get_extra (waits, stop, WAIT_EXTRA_WAKER_TID).number, getpid ());
  ck_assert_int_eq (samples_get_extra (waits, stop, WAIT_EXTRA_WAKER_STACK).number, STACK_ROOT);
  ck_assert_uint_eq (recording_get_n_processes (recording), 1);
}
END_TEST

START_TEST (ids_are_those_of_the_recorders_pid_namespace)
{
  require_kernel_io ();
  shell_output ("unshare --pid --fork --mount-proc " RECORD_TRACED " --unwind kernel -e wait -- waits");

  g_autoptr (Recording) recording = recording_from_file ("traced", NULL);
  const size_t lock = find_wait (recording, WAIT_EXTRA_WAKER, "holder");
  const int64_t tid =
      samples_get_extra (samples_of_kind (recording, "wait"), lock, WAIT_EXTRA_WAKER_TID).number;

  ck_assert_int_ge (weight_under (recording, "wait", "take_nap"), 199 * MS);
  assert_contains (wakers_of ("take_lock"), ";hold_lock;");
  assert_contains (shell_output ("stashprof-cli convert traced --tid %d --to folded -o -", (int) tid),
                   ";hold_lock;");
}
END_TEST

START_TEST (a_setuid_program_keeps_its_waits)
{
  require_kernel_io ();
  shell_output ("install -o 65534 -m 4755 $(command -v waits) . && chmod 755 .");

  g_autoptr (Recording) recording = record_waits (UNWIND_KERNEL, "-- ./waits", NULL);

  ck_assert_int_ge (weight_under (recording, "wait", "do_nanosleep_[k]"), 299 * MS);
  ck_assert_int_ge (weight_under (recording, "waker", "futex_wake_[k]"), 90 * MS);
  ck_assert (!has_note (recording, "refused"));
}
END_TEST

START_TEST (an_ordinary_user_gets_the_times_and_a_note)
{
  const char *out;
  g_autoptr (Recording) recording = record_as_nobody ("-e wait", "waits", &out);
  const Samples *waits = samples_of_kind (recording, "wait");
  const double measured_ns = (double) (printed_number (out, "take_nap") + printed_number (out, "take_lock"));
  double slept_ns = 0;

  for (size_t i = 0; i < samples_get_length (waits); i++)
    if (is_of_main_thread (recording, waits, i))
      slept_ns += (double) samples_get (waits, i).weight;
  ck_assert_double_ge (slept_ns, measured_ns * 0.9);
  ck_assert (has_note (recording, "who woke"));
}
END_TEST

START_TEST (an_ordinary_user_gets_a_short_sleeps_own_stack_or_none)
{
  g_autoptr (Recording) recording = record_as_nobody ("-e wait", "waits dozes", NULL);
  const Samples *waits = samples_of_kind (recording, "wait");
  uint64_t repeated_ns = 0;

  for (size_t i = 1; i < samples_get_length (waits); i++)
    if (samples_get (waits, i).weight >= MS &&
        samples_get (waits, i).stack == samples_get (waits, i - 1).stack)
      repeated_ns += samples_get (waits, i).weight;
  ck_assert_uint_gt (weight_under (recording, "wait", "doze_briefly"), 0);
  ck_assert_uint_le (repeated_ns, weight_under (recording, "wait", "[unknown stack]"));
}
END_TEST

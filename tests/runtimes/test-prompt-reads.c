/* Python frames that the recorder reads itself, and those of processes that have only just started. How many
 * samples are named depends on the machine's load, so these tests bound each share by the truth from above,
 * and by the truth less the unnamed from below. */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/traced.h"

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "
#define UNNAMED "[unknown Python function]"
#define RATE "-F 400" /* leaves a slow or crowded recorder time to keep up */

/* Copies what an ordinary user must reach, and gives the command that runs one of the programs. */
static const char *
prepare (void)
{
  const char *python = g_getenv ("STASHPROF_RUNTIME");

  require_root ();
  require_program ("setpriv");
  if (python == NULL)
    require_program (python = "/usr/bin/python3");
  shell_output ("cp $(command -v stashprof-cli) %s . && chmod 777 .",
                source_path ("tests/runtimes/prompt-reads/work.py"));
  return textf ("%s -S work.py", python);
}

/* An interpreter in root's home is out of the user's reach, so that root records it without its powers. */
static Recording *
record_as_user (const char *options, const char *program, const char **out)
{
  const char *python = prepare ();
  const char *user = run_shell (AS_NOBODY "%s split 0", python).status == 0
                         ? AS_NOBODY
                         : "setpriv --bounding-set -all --inh-caps -all ";
  const char *printed =
      shell_output ("%s./" RECORD_TRACED " " RATE " %s -- %s %s", user, options, python, program);

  if (out != NULL)
    *out = printed;
  return recording_from_file ("traced", NULL);
}

/* Of the stacks that have these frames in this order, which are separated by spaces. */
static uint64_t
weigh (Recording *recording, const char *kind, const char *functions)
{
  g_auto (GStrv) names = g_strsplit (functions, " ", -1);

  return weight_matching (recording, kind, textf (";%s[; ]", keep (g_strjoinv (";(.*;)?", names))));
}

/* Allows for four standard deviations. */
static void
assert_share (Recording *recording, const char *functions, double share)
{
  const double n_named = (double) weigh (recording, "cpu", "(heavy|light)");
  const double n_all = n_named + (double) weight_under (recording, "cpu", UNNAMED);
  const double n_own = (double) weigh (recording, "cpu", functions);
  const double margin = 4 * sqrt (n_all * share * (1 - share));

  ck_assert_msg (n_own > 0 && n_own <= share * n_all + margin &&
                     n_own + n_all - n_named >= share * n_all - margin,
                 "%s has %.0f of %.0f samples, of which %.0f are named", functions, n_own, n_all, n_named);
}

START_TEST (an_ordinary_user_gets_a_split_of_three_to_one)
{
  g_autoptr (Recording) recording = record_as_user ("", "split 1", NULL);
  const double n_heavy = (double) weigh (recording, "cpu", "<module> split heavy spin");
  const double n_named = n_heavy + (double) weigh (recording, "cpu", "<module> split light spin");

  ck_assert_str_eq (recording_find_fact (recording, FACT_UNWIND), "dwarf");
  ck_assert_double_ge (n_named, 20);
  ck_assert_double_eq_tol (n_heavy / n_named, 0.75, 4 * sqrt (0.75 * 0.25 / n_named));
}
END_TEST

static void
check_bursts (void)
{
  const char *out;
  g_autoptr (Recording) recording = record_as_user ("", "bursts 0.5", &out);

  assert_share (recording, "bursts heavy", (double) printed_number (out, "heavy") / 1000);
  assert_share (recording, "bursts light", (double) printed_number (out, "light") / 1000);
  ck_assert_uint_le (weigh (recording, "cpu", "nap"), weight_of_kind (recording, "cpu") / 25);
}

START_TEST (bursts_are_not_charged_to_the_sleep_that_follows)
{
  check_bursts ();
}
END_TEST

static void
keep_to_one_cpu (void)
{
  require_program ("taskset");
  shell_output ("taskset -pc %d %d", sched_getcpu (), getpid ());
}

START_TEST (nor_are_they_when_all_share_one_busy_cpu)
{
  keep_to_one_cpu ();
  start_shell ("sh -c 'while :; do :; done'");
  check_bursts ();
}
END_TEST

START_TEST (user_time_is_not_charged_to_the_system_call_that_follows)
{
  g_autoptr (Recording) recording = record_as_user ("", "system_calls 0.8", NULL);

  if (!has_note (recording, "Only user space was sampled"))
    skip_test ("kernel.perf_event_paranoid lets any user sample the kernel");

  const uint64_t n_light = weigh (recording, "cpu", "light");

  ck_assert_uint_gt (n_light, 0);
  ck_assert_uint_le (weigh (recording, "cpu", "copy"),
                     (n_light + weight_under (recording, "cpu", UNNAMED)) / 8);
}
END_TEST

START_TEST (threads_and_forked_workers_keep_their_own_frames)
{
  g_autoptr (Recording) recording = record_as_user ("", "workers 0.3", NULL);

  ck_assert_uint_gt (weigh (recording, "cpu", "workers split heavy spin"), 0);
  ck_assert_uint_gt (weigh (recording, "cpu", "(Thread.)?run descend compare light spin"), 0);
  ck_assert_uint_eq (weigh (recording, "cpu", "workers descend"), 0);
}
END_TEST

START_TEST (a_stack_deeper_than_its_copy_keeps_all_python_frames)
{
  g_autoptr (Recording) recording = record_as_user ("", "descend 150 0.3", NULL);
  const uint64_t n_named = weigh (recording, "cpu", "spin");

  ck_assert_uint_gt (n_named, 0);
  ck_assert_uint_eq (weight_matching (recording, "cpu",
                                      ";<module>(?>.*?;descend(?=;)){151}(?!.*;descend;).*;compare;.*spin"),
                     n_named);
}
END_TEST

START_TEST (frames_follow_an_exec_in_a_pid_namespace)
{
  const char *python = prepare ();

  if (run_shell ("unshare -pf true").status != 0)
    skip_test ("pid namespaces are not allowed");

  g_autoptr (Recording) recording =
      record_traced (textf (RATE " --unwind dwarf -- unshare -pf %s replace 0.25", python), NULL);

  ck_assert_uint_gt (weigh (recording, "cpu", "replace descend compare light spin"), 0);
  ck_assert_uint_gt (weigh (recording, "cpu", "split heavy spin"), 0);
  ck_assert_uint_eq (weigh (recording, "cpu", "replace split"), 0);
}
END_TEST

/* No sleep ends early, and what comes on top is a wait for a CPU. */
static void
check_naps (Recording *recording)
{
  const uint64_t long_ns = weigh (recording, "wait", "<module> naps long_nap");
  const uint64_t short_ns = weigh (recording, "wait", "<module> naps short_nap");

  ck_assert_uint_ge (long_ns, 115000000);
  ck_assert_uint_gt (short_ns, 0);
  ck_assert_uint_le (long_ns, weight_of_kind (recording, "wait") - 4 * UINT64_C (39000000));
  ck_assert_uint_le (short_ns, weight_of_kind (recording, "wait") - 4 * UINT64_C (119000000));
}

START_TEST (an_ordinary_user_gets_the_frames_of_waits)
{
  g_autoptr (Recording) recording = record_as_user ("-e wait", "naps", NULL);

  check_naps (recording);
}
END_TEST

START_TEST (waits_with_copied_stacks_get_their_frames)
{
  require_tracepoints ();

  g_autoptr (Recording) recording =
      record_traced (textf ("--unwind dwarf -e wait -- %s naps", prepare ()), NULL);

  check_naps (recording);
}
END_TEST

START_TEST (threads_that_are_asleep_already_get_their_frames)
{
  require_tracepoints ();

  const GPid pid = start_shell (textf ("%s asleep > out", prepare ()));

  wait_for_shell (textf ("grep -q ready out && [ $(grep -l ') S ' /proc/%d/task/*/stat | wc -l) = 2 ]", pid));

  g_autoptr (Collector) collector = collect_process ("perf", "wait", pid);

  wait_for_samples (collector, 2);
  assert_succeeds (collector_stop (collector, &error));

  g_autoptr (Recording) recording = collector_get_recording (collector);

  ck_assert_uint_gt (weigh (recording, "wait", "<module> asleep"), 0);
  ck_assert_uint_gt (weigh (recording, "wait", "(Thread.)?run in_thread"), 0);
  ck_assert_uint_eq (weight_under (recording, "wait", UNNAMED), 0);
}
END_TEST

/* The recorder shares the scripts' CPU and goes first, so its speed does not matter: only whether it wakes.
 */
START_TEST (scripts_that_live_for_a_moment_are_named_with_ebpf)
{
  require_ebpf ();
  keep_to_one_cpu ();
  shell_output ("nice -n -20 " RECORD_TRACED " --unwind kernel -- "
                "nice -n 20 sh -c 'for i in $(seq 16); do %s split 0.05; done'",
                prepare ());

  g_autoptr (Recording) recording = recording_from_file ("traced", NULL);

  ck_assert_uint_gt (weigh (recording, "cpu", "<module> split (heavy|light) spin"),
                     3 * weight_under (recording, "cpu", UNNAMED));
}
END_TEST

START_TEST (each_segment_of_a_rotation_has_names)
{
  shell_output ("stashprof-cli record " RATE " --unwind dwarf --rotate 0.25 -o part.folded -- %s split 0.8",
                prepare ());
  ck_assert_int_ge (atoi (shell_output ("grep -l ';heavy;.*spin' part*.folded | wc -l")), 2);
}
END_TEST

START_TEST (a_process_that_cannot_be_read_keeps_its_native_frames)
{
  const char *python = prepare ();

  refuse_system_calls (SYS_process_vm_readv, SYS_process_vm_readv, EPERM);

  g_autoptr (Recording) recording = record_traced (textf ("--unwind dwarf -- %s split 0.2", python), NULL);

  ck_assert (has_note (recording, "Python functions have no names: the kernel forbids reading"));
  ck_assert_uint_gt (weight_under (recording, "cpu", "_PyEval_EvalFrameDefault"), 0);
  ck_assert_uint_eq (weight_under (recording, "cpu", UNNAMED), 0);
}
END_TEST

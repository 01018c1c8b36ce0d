/* The recorder and its target in time namespaces, the same or different ones. */
#include "lib/os/thread.h"
#include "tests/support/traced.h"

#define WORK "sh -c 'split 30; files; marks 3'"

enum
{
  NAP_NS = 20000000, /* of `marks` */
};

/* The seconds by which each one's clock is ahead of the kernel's. */
static const struct
{
  int recorder;
  int target;
} offsets[] = { { 100000, 100000 }, { 0, 100000 }, { 100000, 0 }, { 0, -5 }, { -5, -5 } };

/* Fails unless the whole recording lies within the time that it took, by the recorder's clock. */
static Recording *
record_shifted (size_t index, const char *options)
{
  const int recorder = offsets[index].recorder;
  const int target = offsets[index].target;
  const int64_t before_ns = clock_now_ns () + recorder * NS_PER_SECOND;
  int64_t start_ns;
  int64_t end_ns;

  require_tracepoints ();
  if (run_shell ("unshare --time true").status != 0)
    skip_test ("there are no time namespaces");
  shell_output ("rm -f data; unshare --time --fork --monotonic=%d stashprof-cli record %s -o p -- %s " WORK,
                recorder, options,
                target != recorder ? textf ("unshare --time --fork --monotonic=%d", target) : "");

  Recording *recording = recording_from_file ("p", NULL);

  ck_assert (recording_get_span (recording, &start_ns, &end_ns));
  ck_assert_int_ge (start_ns, before_ns);
  ck_assert_int_le (end_ns, clock_now_ns () + recorder * NS_PER_SECOND);
  return recording;
}

/* A mark's time comes from the program, and a wait's from the kernel. */
static void
assert_nap_holds_its_wait (const Recording *recording)
{
  const Samples *waits = samples_of_kind (recording, "wait");
  const Mark *nap = recording_get_mark (recording, 0);
  uint64_t waited_ns = 0;

  ck_assert_int_ge (nap->duration_ns, NAP_NS);
  for (size_t i = 0; i < samples_get_length (waits); i++)
    {
      const Sample wait = samples_get (waits, i);

      if (recording_get_thread (recording, wait.thread).tid == nap->tid && wait.time_ns >= nap->start_ns &&
          wait.time_ns + (int64_t) wait.weight <= nap->start_ns + nap->duration_ns)
        waited_ns += wait.weight;
    }
  ck_assert_uint_gt (waited_ns, 0);
}

START_TEST (every_kind_is_on_the_recorders_clock)
{
  for (size_t i = 0; i < 2 * G_N_ELEMENTS (offsets); i++)
    {
      g_autoptr (Recording) recording =
          record_shifted (i / 2, textf ("-e cpu,wait,io,alloc --unwind %s", i % 2 == 0 ? "auto" : "dwarf"));

      ck_assert_uint_gt (weight_under (recording, "cpu", "outer"), 0);
      ck_assert_uint_gt (samples_get_length (samples_of_kind (recording, "io")), 0);
      ck_assert_uint_gt (samples_get_length (samples_of_kind (recording, "alloc")), 0);
      assert_nap_holds_its_wait (recording);
    }
}
END_TEST

START_TEST (the_ftrace_engine_is_on_the_recorders_clock)
{
  g_autoptr (Recording) recording = record_shifted (0, "--engine ftrace");

  ck_assert_uint_gt (samples_get_length (samples_of_kind (recording, "cpu")), 0);
}
END_TEST

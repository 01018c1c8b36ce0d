/* Code shared by the writers of other tools' formats: address layout, pids and tids, and sample counts. */

#include "lib/formats/common/address-layout.h"
#include "lib/formats/common/sample-tally.h"
#include "lib/formats/common/task-ids.h"
#include "tests/support/foreign.h"

static void
emit_sample (const EventSink *sink, int32_t pid, int32_t tid, EventStack stack)
{
  Event event = event_init (EVENT_SAMPLE);

  event.pid = pid;
  event.tid = tid;
  event.time_ns = 1;
  event.sample.kind = &kind_cpu;
  event.sample.weight = 1;
  event.sample.extras = NULL;
  event.sample.comm = NULL;
  event.sample.stack = stack;
  event_emit (sink, &event);
}

/* One sample in anonymous code, at the address where the layout would map its first file, and one whose stack
 * has file offsets and a name. */
static void
produce_mixture (const EventSink *sink, gpointer offset)
{
  const uint64_t address = 0x10000100;
  const EventFrame frames[] = { { .module = "/missing/a", .offset = *(const uint64_t *) offset },
                                { .module = "/missing/a", .offset = UINT64_C (0x7f0000000000) },
                                { .name = "f" } };

  emit_sample (sink, 1, 1, (EventStack){ .addresses = &address, .n_addresses = 1 });
  emit_sample (sink, 2, 2, (EventStack){ .frames = frames, .n_frames = G_N_ELEMENTS (frames) });
}

static EventStack
stack_of (Layout *layout, const Recording *recording, size_t index)
{
  return layout_get_stack (layout, samples_get (recording_get_samples (recording, 0), index).stack);
}

START_TEST (files_avoid_anonymous_code_and_names_lie_in_no_file)
{
  uint64_t offset = UINT64_C (0x7f0000000000) - 0x5000;
  g_autoptr (Recording) recording = recording_from_events (produce_mixture, &offset);
  g_autoptr (Layout) layout = layout_new (recording, "it", NULL);
  size_t n_maps;

  layout_get_maps (layout, 0, &n_maps);
  ck_assert_uint_eq (n_maps, 0);
  ck_assert_uint_eq (stack_of (layout, recording, 0).addresses[0], 0x10000100);

  const EventMap *map = layout_get_maps (layout, 1, &n_maps);
  const EventStack stack = stack_of (layout, recording, 1);

  ck_assert_uint_eq (n_maps, 1);
  ck_assert_uint_gt (map->start, 0x10000100);
  ck_assert_uint_eq (stack.addresses[0] - map->start + map->offset, offset);
  ck_assert_uint_lt (stack.addresses[1], map->end);
  ck_assert_uint_gt (stack.addresses[2], map->end);
}
END_TEST

START_TEST (offsets_wider_than_an_address_space_are_refused)
{
  uint64_t offset = UINT64_MAX;
  g_autoptr (Recording) recording = recording_from_events (produce_mixture, &offset);
  g_autoptr (GError) error = NULL;

  ck_assert_ptr_null (layout_new (recording, "it", &error));
  assert_contains (error->message, "do not fit in one address space");
}
END_TEST

static void
produce_kernel_name (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  const uint64_t address = 0x401000;
  const EventFrame frame = { .name = "schedule", .flags = FUNCTION_KERNEL };

  emit_sample (sink, 1, 1, (EventStack){ &address, 1, .frames = &frame, .n_frames = 1 });
}

START_TEST (a_kernel_name_stays_in_the_kernel)
{
  g_autoptr (Recording) recording = recording_from_events (produce_kernel_name, NULL);
  g_autoptr (Layout) layout = layout_new (recording, "it", NULL);
  const EventStack stack = stack_of (layout, recording, 0);

  ck_assert_uint_eq (stack.n_addresses, 2);
  ck_assert_uint_eq (stack.n_kernel, 1);
  ck_assert_uint_gt (stack.addresses[0], INT64_MAX);
  ck_assert_uint_eq (stack.addresses[1], 0x401000);
}
END_TEST

static void
produce_one_frame (const EventSink *sink, gpointer frame)
{
  emit_sample (sink, 1, 1, (EventStack){ .frames = frame, .n_frames = 1 });
}

/* Trace text names its kernel frames, and a Sysprof capture its JIT frames. */
START_TEST (kernel_and_jit_names_alone_are_written_in_their_modules)
{
  EventFrame frames[] = { { .name = "schedule", .module = "[kernel]", .flags = FUNCTION_KERNEL },
                          { .name = "compiled", .module = "[anonymous]", .flags = FUNCTION_JIT } };
  const char *const map_paths[] = { "[kernel.kallsyms]_text", "//anon" };

  for (size_t i = 0; i < G_N_ELEMENTS (frames); i++)
    {
      g_autoptr (Recording) recording = recording_from_events (produce_one_frame, &frames[i]);
      g_autoptr (Layout) layout = layout_new (recording, "it", NULL);
      const char *path = "names.data";
      g_autofree char *bytes = NULL;
      gsize size;

      ck_assert_ptr_nonnull (layout);
      ck_assert_uint_eq (stack_of (layout, recording, 0).n_kernel, frames[i].flags == FUNCTION_KERNEL);
      ck_assert (format_save (&format_perf, recording, NULL, path, NULL, NULL));
      ck_assert (g_file_get_contents (path, &bytes, &size, NULL));
      ck_assert_ptr_nonnull (memmem (bytes, size, map_paths[i], strlen (map_paths[i])));
    }
}
END_TEST

START_TEST (a_folded_kernel_name_alone_is_refused)
{
  EventFrame frame = { .name = "schedule", .flags = FUNCTION_KERNEL };
  g_autoptr (Recording) recording = recording_from_events (produce_one_frame, &frame);

  ck_assert_ptr_null (layout_new (recording, "it", NULL));
}
END_TEST

/* Pid 5, with a thread 6, runs two programs; a third process has no pid. */
static void
produce_exec (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  Event exec = event_init (EVENT_EXEC);

  exec.pid = exec.tid = 5;
  exec.task.name = exec.task.command_line = NULL;
  emit_sample (sink, 5, 5, (EventStack){ 0 });
  emit_sample (sink, 5, 6, (EventStack){ 0 });
  event_emit (sink, &exec);
  emit_sample (sink, 5, 5, (EventStack){ 0 });
  emit_sample (sink, PID_UNKNOWN, PID_UNKNOWN, (EventStack){ 0 });
}

START_TEST (the_last_user_of_a_pid_keeps_it)
{
  g_autoptr (Recording) recording = recording_from_events (produce_exec, NULL);
  g_auto (TaskIds) ids = { 0 };

  task_ids_init (&ids, recording);
  ck_assert_str_eq (textf ("%d %d %d", ids.pids[0], ids.pids[1], ids.pids[2]), "4194306 5 4194305");
  ck_assert_str_eq (textf ("%d %d %d %d", ids.tids[0], ids.tids[1], ids.tids[2], ids.tids[3]),
                    "4194306 6 5 4194305");
}
END_TEST

START_TEST (uneven_weights_are_counted_to_within_one_sample)
{
  g_autoptr (Recording) recording = random_recording_new (1, RANDOM_KINDS);
  const Samples *samples = recording_get_samples (recording, recording_find_kind (recording, "wait"));
  uint64_t n_counted = 0;
  SampleTally tally;

  ck_assert (sample_tally_init_for_repeats (&tally, samples, NULL));
  for (size_t i = 0; i < samples_get_length (samples); i++)
    {
      const uint64_t weight = samples_get (samples, i).weight;
      const uint64_t count = sample_tally_take (&tally, weight);

      ck_assert_uint_le (count - weight / tally.quantum, 1);
      n_counted += count;
    }
  ck_assert_uint_eq (n_counted, samples_get_weight (samples) / tally.quantum);
  ck_assert_uint_le (10000 - n_counted, 1);
}
END_TEST

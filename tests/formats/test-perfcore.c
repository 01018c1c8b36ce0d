#include "tests/support/foreign.h"

static Recording *
read_example (void)
{
  return recording_from_file (source_path ("tests/data/every-type.perfcore"), NULL);
}

static const char *
example_text (void)
{
  return shell_output ("cat '%s'", source_path ("tests/data/every-type.perfcore"));
}

static ExtraValue
extra_of (const Recording *recording, const char *kind, size_t index, uint32_t extra)
{
  return samples_get_extra (recording_get_samples (recording, recording_find_kind (recording, kind)), index,
                            extra);
}

/* Checks the part of the example that also survives being written. */
static void
assert_viewable_part (Recording *recording)
{
  ck_assert_str_eq (folded_of (recording, "cpu"), "Shell;Shell+0x1020;[kernel]+0x2000001000_[k] 1\n"
                                                  "Shell;Shell+0x1020;[unknown] 1\n"
                                                  "Shell;Shell+0x1020;libmissing.so+0x10 1\n"
                                                  "ls;[unknown] 1\n");
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LOST).n_samples, 3);
  ck_assert_uint_eq (weight_of (recording, "kmem"), 64);

  ck_assert_str_eq (extra_of (recording, "io", 0, IO_EXTRA_CALL).text, "open");
  ck_assert_str_eq (extra_of (recording, "io", 0, IO_EXTRA_PATH).text, "/home/anon/notes.txt");
  ck_assert_int_eq (extra_of (recording, "io", 0, IO_EXTRA_FD).number, -100);
  ck_assert_int_eq (extra_of (recording, "io", 0, IO_EXTRA_MODE).number, 0644);
  ck_assert_int_eq (extra_of (recording, "io", 0, IO_EXTRA_SIZE).number, IO_UNKNOWN);
  ck_assert_int_eq (extra_of (recording, "io", 1, IO_EXTRA_OFFSET).number, 512);

  ck_assert_uint_eq (recording_get_n_marks (recording), 2);
  ck_assert_str_eq (recording_get_mark (recording, 0)->name, "frame drawn");
  ck_assert_str_eq (recording_get_mark (recording, 0)->message, "42");
  ck_assert_int_eq (recording_get_mark (recording, 0)->start_ns, 113000000);
  ck_assert_str_eq (recording_get_mark (recording, 1)->name, "Signpost #9");
}

START_TEST (every_type_of_event_is_read)
{
  g_autoptr (Recording) recording = read_example ();

  assert_viewable_part (recording);
  ck_assert_uint_eq (weight_of (recording, "io"), 1234);
  ck_assert_uint_eq (weight_of (recording, "alloc"), 130);
  ck_assert_uint_eq (weight_of (recording, "leak"), 30);
  ck_assert_str_eq (folded_of (recording, "page_fault"), "Shell;Shell+0x1020;libmissing.so+0x10 1\n");
  assert_contains (folded_of (recording, "syscall"), "0xdeadc0de_[k] 1\n");
  ck_assert_int_eq (extra_of (recording, "context_switch", 0, 1).number, 8);
  ck_assert_int_eq (recording_get_process (recording, 0).end_ns, 122000000);
  ck_assert_int_eq (recording_get_process (recording, 1).end_ns, 124000000);
  ck_assert_int_eq (recording_get_thread (recording, 1).start_ns, 102000000);
  ck_assert_int_eq (recording_get_thread (recording, 1).end_ns, 119000000);
}
END_TEST

START_TEST (only_what_the_viewer_accepts_is_written)
{
  g_autoptr (Recording) before = read_example ();

  ck_assert (format_save (&format_perfcore, before, NULL, "ours.perfcore", NULL, NULL));
  ck_assert_str_eq (shell_output ("grep -o '\"type\":\"[a-z_]*' ours.perfcore | cut -c9- | sort -u | xargs"),
                    "filesystem kmalloc mmap process_create sample signpost thread_create");
  ck_assert_str_eq (shell_output ("grep -vE 'create|mmap' ours.perfcore | grep -c 'stack\":.[0-9]*,[0-9]'"),
                    "11");

  g_autoptr (Recording) after = recording_from_file ("ours.perfcore", NULL);

  assert_viewable_part (after);
  ck_assert_uint_eq (weight_of (after, "io"), 1234);
  ck_assert_str_eq (shell_output ("jq -r '.more_events[].fs_event_type' ours.perfcore"), "readv");
}
END_TEST

START_TEST (the_shape_with_one_process_is_read)
{
  g_autoptr (Recording) recording = recording_from_text (
      json_text ("{'events': [{'type': 'sample', 'tid': 6, 'timestamp': 9, 'stack': [3222274048, 4100]}],"
                 " 'regions': [{'base': 4096, 'size': 4096, 'name': '/missing/a: .text'}],"
                 " 'pid': 5, 'executable': '/missing/a'}"));

  ck_assert_str_eq (folded_of (recording, NULL), "a;a+0x4;[kernel]+0xc0100000_[k] 1\n");
}
END_TEST

START_TEST (the_shape_with_a_list_of_processes_is_read)
{
  g_autoptr (Recording) recording = recording_from_text (
      json_text ("{'processes': ["
                 " {'pid': 5, 'executable': '/missing/a', 'regions': [{'base': 4096, 'size': 99, 'name': "
                 "'/missing/a: .text'}]},"
                 " {'regions': [{'base': 4096, 'size': 99, 'name': '/missing/b: .text'}], 'pid': 7, "
                 "'executable': '<b>'}],"
                 " 'events': [{'type': 'sample', 'tid': 7, 'timestamp': 9, 'stack': [4100]},"
                 "            {'type': 'sample', 'tid': 5, 'timestamp': 9, 'stack': [4101]}]}"));

  ck_assert_str_eq (folded_of (recording, NULL), "a;a+0x5 1\nb;b+0x4 1\n");
}
END_TEST

START_TEST (old_reads_keyed_strings_and_new_types_are_read)
{
  g_autoptr (Recording) recording = recording_from_text (json_text (
      "{'events': [{'type': 'read', 'fd': 3, 'size': 8, 'filename_index': 12, 'start_timestamp': 5,"
      "             'success': true, 'pid': 1, 'tid': 1, 'timestamp': 7, 'stack': []},"
      "            {'type': 'teleport', 'to': {'x': [1]}, 'pid': 1, 'tid': 1, 'timestamp': 8, 'stack': null},"
      "            {'pid': 1}],"
      " 'strings': {'12': '/etc/passwd'}}"));

  ck_assert_uint_eq (weight_of (recording, "io"), 2000000);
  ck_assert_str_eq (extra_of (recording, "io", 0, IO_EXTRA_PATH).text, "/etc/passwd");
  ck_assert_uint_eq (recording_count_samples (recording, "teleport"), 1);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_UNPARSED).count, 1);
}
END_TEST

static Recording *
read_stack_of (uint32_t depth, const char *ending)
{
  const char *stack = "1";

  for (uint32_t i = 1; i < depth; i++)
    stack = textf ("%s,1", stack);
  return recording_from_text (json_text (
      textf ("{'events': [{'type': 'sample', 'pid': 1, 'tid': 1, 'timestamp': 1, 'stack': [%s%s]}]}", stack,
             ending)));
}

START_TEST (a_stack_at_the_kernels_limit_is_truncated_unless_it_ends_there)
{
  g_autoptr (Recording) full = read_stack_of (64, "");
  g_autoptr (Recording) ended = read_stack_of (64, ",0");
  g_autoptr (Recording) again = round_trip (ended, &format_perfcore);

  assert_contains (folded_of (full, NULL), "[truncated]");
  ck_assert_ptr_null (strstr (folded_of (again, NULL), "[truncated]"));
}
END_TEST

START_TEST (damage_is_refused_with_its_cause)
{
  assert_refused (json_text ("{'strings': [], 'events': 3}"), "a list was expected in or after \"events\"");
  assert_refused (json_text ("{'strings': [], 'events': [{'stack': [18446744073709551616]}]}"),
                  "18446744073709551616 is not a whole number of 64 bits");
  assert_refused (json_text ("{'strings': [], 'events': [{'pid': 1]}"), "after byte 36");
}
END_TEST

START_TEST (a_profile_of_names_is_refused)
{
  g_autoptr (Recording) recording = random_recording_new (1, RANDOM_PLAIN);
  g_autoptr (GError) error = NULL;

  ck_assert (!format_save (&format_perfcore, recording, NULL, "ours.perfcore", NULL, &error));
  assert_contains (error->message, "only names");
  ck_assert (!g_file_test ("ours.perfcore", G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST (any_spelling_reads_the_same)
{
  assert_reads_in_any_spelling (example_text ());
}
END_TEST

START_TEST (a_round_trip_keeps_stacks_and_weights)
{
  assert_round_trips (&format_perfcore, RANDOM_ADDRESSES | RANDOM_WEIGHTS | RANDOM_CUTS | RANDOM_MARKS, NULL);
  assert_keeps_kind_and_weights (&format_perfcore);
}
END_TEST

/* A 32-bit Linux with its kernel at 2 GiB, and JIT code where SerenityOS has its kernel. */
static void
produce_foreign_layout (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  static const uint64_t addresses[] = { 0x81000010, 0x2000000010 };
  Event event = event_init (EVENT_SAMPLE);

  event.pid = event.tid = 7;
  event.time_ns = 0;
  event.sample.kind = &kind_cpu;
  event.sample.weight = 1;
  event.sample.extras = NULL;
  event.sample.comm = "app";
  event.sample.stack = (EventStack){ addresses, 2, .n_kernel = 1 };
  event_emit (sink, &event);
  event.sample.stack = (EventStack){ addresses + 1, 1, .n_kernel = 0 };
  event_emit (sink, &event);
}

START_TEST (the_kernel_of_another_system_stays_the_kernel)
{
  g_autoptr (Recording) before = recording_from_events (produce_foreign_layout, NULL);
  g_autoptr (Recording) after = round_trip (before, &format_perfcore);

  ck_assert_str_eq (folded_of (after, NULL), "app;[unknown] 1\napp;[unknown];[kernel]+0x81000010_[k] 1\n");
}
END_TEST

START_TEST (a_cut_file_gives_what_is_whole)
{
  assert_cuts_give_what_is_whole (&format_perfcore, RANDOM_ADDRESSES, 100);
}
END_TEST

START_TEST (mutations_are_read_or_refused)
{
  const char *text = example_text ();

  ck_assert_uint_gt (read_mutations (text, strlen (text), 1, 1000), 0);
}
END_TEST

/* Sysprof's own library writes captures for us, and reads ours. */

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sysprof-capture.h>
#include <unistd.h>

#include "tests/support/foreign.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (SysprofCaptureWriter, sysprof_capture_writer_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (SysprofCaptureReader, sysprof_capture_reader_unref)

#define add_sample(writer, time_ns, pid, ...)                                                                \
  ck_assert (sysprof_capture_writer_add_sample (writer, time_ns, 0, pid, pid,                                \
                                                (const uint64_t[]){ __VA_ARGS__ },                           \
                                                G_N_ELEMENTS (((const uint64_t[]){ __VA_ARGS__ }))))

/* Process 7 has a file at 0x1000. */
static SysprofCaptureWriter *
start_capture (void)
{
  SysprofCaptureWriter *writer = sysprof_capture_writer_new ("theirs.syscap", 0);

  ck_assert (sysprof_capture_writer_add_process (writer, 1, -1, 7, "/missing/app -v"));
  ck_assert (sysprof_capture_writer_add_map (writer, 1, -1, 7, 0x1000, 0x2000, 0, 0, "/missing/app"));
  return writer;
}

static Recording *
read_capture (SysprofCaptureWriter *writer)
{
  ck_assert (sysprof_capture_writer_flush (writer));
  return recording_from_file ("theirs.syscap", NULL);
}

START_TEST (samples_are_named_from_the_jit_map_and_kallsyms)
{
  static const char kallsyms[] = "ffffffff81000000 T schedule\nffffffff81000100 T idle\n";
  g_autoptr (SysprofCaptureWriter) writer = start_capture ();
  const uint64_t outer = sysprof_capture_writer_add_jitmap (writer, "script.js:outer");
  const uint64_t inner = sysprof_capture_writer_add_jitmap (writer, "script.js:inner");

  add_sample (writer, 10, 7, inner, outer, 0x1010);
  add_sample (writer, 11, 7, outer, inner);
  add_sample (writer, 12, 7, PERF_CONTEXT_KERNEL, 0xffffffff81000010, PERF_CONTEXT_USER, 0x1020);
  ck_assert (sysprof_capture_writer_add_file (writer, 13, -1, -1, "/proc/kallsyms", true,
                                              (const uint8_t *) kallsyms, strlen (kallsyms)));

  g_autoptr (Recording) recording = read_capture (writer);

  ck_assert_str_eq (folded_of (recording, NULL), "app;app+0x10;script.js:outer;script.js:inner 1\n"
                                                 "app;app+0x20;schedule_[k] 1\n"
                                                 "app;script.js:inner;script.js:outer 1\n");
  ck_assert_str_eq (shell_output ("gzip < theirs.syscap | stashprof-cli convert - -o - --to folded | wc -l"),
                    "3");
}
END_TEST

START_TEST (a_lone_jit_frame_among_walked_stacks_lacks_its_callers)
{
  g_autoptr (SysprofCaptureWriter) writer = start_capture ();
  const uint64_t function = sysprof_capture_writer_add_jitmap (writer, "script.js:f");

  add_sample (writer, 10, 7, function, 0x1010);
  add_sample (writer, 11, 7, function);
  ck_assert (sysprof_capture_writer_flush (writer));
  ck_assert_str_eq (
      shell_output ("stashprof-cli info theirs.syscap --json | jq '.trust.stackless_percent == 50'"), "true");
}
END_TEST

START_TEST (a_child_inherits_mappings_and_a_thread_is_no_process)
{
  g_autoptr (SysprofCaptureWriter) writer = start_capture ();

  add_sample (writer, 30, 8, 0x1008);
  ck_assert (sysprof_capture_writer_add_fork (writer, 20, 0, 7, 8));
  ck_assert (sysprof_capture_writer_add_process (writer, 21, 0, 8, "child"));
  ck_assert (sysprof_capture_writer_add_exit (writer, 40, 0, 8));
  ck_assert (sysprof_capture_writer_add_fork (writer, 50, 0, 7, 9));
  ck_assert (sysprof_capture_writer_add_process (writer, 51, 0, 7, "worker thread"));
  ck_assert (sysprof_capture_writer_add_sample (writer, 60, 0, 7, 9, (const uint64_t[]){ 0x1009 }, 1));

  g_autoptr (Recording) recording = read_capture (writer);

  ck_assert_str_eq (folded_of (recording, NULL), "app;app+0x9 1\nchild;app+0x8 1\n");
  ck_assert_uint_eq (recording_get_n_processes (recording), 2);
  ck_assert_int_eq (recording_get_process (recording, 0).parent_pid, 7);
  ck_assert_int_eq (recording_get_process (recording, 0).end_ns, 40);
}
END_TEST

START_TEST (marks_logs_counters_and_facts_are_read)
{
  g_autoptr (SysprofCaptureWriter) writer = start_capture ();
  const unsigned int ids[] = { 1, 2 };
  const SysprofCaptureCounterValue values[] = { { .v64 = -3 }, { .vdbl = 0.25 } };
  const SysprofCaptureCounter counters[] = {
    { .category = "Net", .name = "Sent", .id = 1, .type = SYSPROF_CAPTURE_COUNTER_INT64 },
    { .category = "CPU", .name = "Load", .id = 2, .type = SYSPROF_CAPTURE_COUNTER_DOUBLE },
  };

  ck_assert_uint_eq (sysprof_capture_writer_request_counter (writer, 2), ids[0]);
  ck_assert (sysprof_capture_writer_add_log (writer, 30, 0, 7, G_LOG_LEVEL_WARNING, "Gtk", "no display"));
  ck_assert (sysprof_capture_writer_add_mark (writer, 20, 0, 7, 5, "gtk", "layout", "window 1"));
  ck_assert (sysprof_capture_writer_define_counters (writer, 1, -1, -1, counters, 2));
  ck_assert (sysprof_capture_writer_set_counters (writer, 40, -1, -1, ids, values, 2));
  ck_assert (sysprof_capture_writer_add_metadata (writer, 1, -1, -1, "hostname", "builder", -1));

  g_autoptr (Recording) recording = read_capture (writer);
  const Mark *mark = recording_get_mark (recording, 0);
  const Mark *log = recording_get_mark (recording, 1);

  ck_assert_str_eq (textf ("%s/%s/%s", mark->group, mark->name, mark->message), "gtk/layout/window 1");
  ck_assert_int_eq (mark->start_ns, 20);
  ck_assert_int_eq (mark->duration_ns, 5);
  ck_assert_str_eq (textf ("%s/%s/%s", log->group, log->name, log->message), "Gtk/warning/no display");
  ck_assert_str_eq (recording_get_counter (recording, 1)->name, "Load");
  ck_assert_double_eq (recording_get_counter_value (recording, 0)->value, -3);
  ck_assert_double_eq (recording_get_counter_value (recording, 1)->value, 0.25);
  ck_assert_str_eq (recording_find_fact (recording, FACT_HOSTNAME), "builder");
}
END_TEST

START_TEST (allocations_give_what_was_allocated_leaked_and_live_at_the_peak)
{
  g_autoptr (SysprofCaptureWriter) writer = start_capture ();
  const uint64_t stacks[] = { 0x1001, 0x1002 };

  ck_assert (sysprof_capture_writer_add_allocation_copy (writer, 30, 0, 7, 7, 0xa000, 0, stacks, 0));
  ck_assert (sysprof_capture_writer_add_allocation_copy (writer, 10, 0, 7, 7, 0xa000, 100, &stacks[0], 1));
  ck_assert (sysprof_capture_writer_add_allocation_copy (writer, 40, 0, 7, 7, 0xa000, 20, &stacks[1], 1));

  g_autoptr (Recording) recording = read_capture (writer);

  ck_assert_str_eq (folded_of (recording, "alloc"), "app;app+0x1 100\napp;app+0x2 20\n");
  ck_assert_str_eq (folded_of (recording, "leak"), "app;app+0x2 20\n");
  ck_assert_str_eq (folded_of (recording, "peak"), "app;app+0x1 100\n");
}
END_TEST

/* An entry of `__symbols__`. The library leaves that file to its user. */
typedef struct
{
  uint64_t begin;
  uint64_t end;
  uint32_t pid;
  uint32_t name_offset;
  uint32_t tag_offset;
  uint32_t padding;
} Entry;

static const char *
find_name (const char *table, int32_t pid, uint64_t address)
{
  const Entry *entry = (const Entry *) table;

  while (entry->name_offset != 0 &&
         (entry->pid != (uint32_t) pid || address < entry->begin || address >= entry->end))
    entry++;
  ck_assert_uint_ne (entry->name_offset, 0);
  return table + entry->name_offset;
}

static char *
read_symbols (SysprofCaptureReader *reader)
{
  const int fd = open ("symbols", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  char *table = NULL;

  ck_assert (sysprof_capture_reader_read_file_fd (reader, "__symbols__", fd));
  close (fd);
  ck_assert (g_file_get_contents ("symbols", &table, NULL, NULL));
  sysprof_capture_reader_reset (reader);
  return table;
}

/* Counts the samples that end in each name. */
static void
count_sample (GHashTable *counts, const SysprofCaptureSample *sample, const char *table)
{
  SysprofAddressContext context;
  unsigned int first = 0;

  while (sysprof_address_is_context_switch (sample->addrs[first], &context))
    first++;

  const char *name = find_name (table, sample->frame.pid, sample->addrs[first]);

  g_hash_table_insert (counts, (gpointer) name,
                       GUINT_TO_POINTER (GPOINTER_TO_UINT (g_hash_table_lookup (counts, name)) + 1));
}

static uint64_t
self_of_name (const Profile *profile, const char *name)
{
  size_t n_functions;
  const FunctionCost *costs = profile_get_functions (profile, &n_functions);
  uint64_t self = 0;

  for (size_t i = 0; i < n_functions; i++)
    if (strcmp (catalog_get_function (profile_get_catalog (profile), costs[i].function)->name, name) == 0)
      self += costs[i].self;
  return self;
}

START_TEST (the_library_reads_our_capture_and_agrees)
{
  g_autoptr (Recording) recording = random_recording_new (6, RANDOM_WEIGHTS | RANDOM_MARKS);
  g_autoptr (Selection) everything = selection_new ();
  g_autoptr (Profile) profile = profile_new (recording, everything);

  ck_assert (format_save (&format_syscap, recording, NULL, "ours.syscap", NULL, NULL));

  g_autoptr (SysprofCaptureReader) reader = sysprof_capture_reader_new ("ours.syscap");
  g_autofree char *table = read_symbols (reader);
  g_autoptr (GHashTable) counts = g_hash_table_new (g_str_hash, g_str_equal);
  size_t n_frames[SYSPROF_CAPTURE_FRAME_OVERLAY + 1] = { 0 };
  SysprofCaptureFrameType type;

  for (; sysprof_capture_reader_peek_type (reader, &type); n_frames[type]++)
    if (type == SYSPROF_CAPTURE_FRAME_SAMPLE)
      count_sample (counts, sysprof_capture_reader_read_sample (reader), table);
    else if (type == SYSPROF_CAPTURE_FRAME_PROCESS)
      ck_assert_str_eq (sysprof_capture_reader_read_process (reader)->cmdline,
                        recording_get_process (recording, (ProcessId) n_frames[type]).name);
    else if (type == SYSPROF_CAPTURE_FRAME_MARK)
      ck_assert_str_eq (sysprof_capture_reader_read_mark (reader)->message,
                        recording_get_mark (recording, n_frames[type])->message);
    else if (type == SYSPROF_CAPTURE_FRAME_CTRDEF)
      ck_assert_str_eq (sysprof_capture_reader_read_counter_define (reader)->counters[0].name,
                        recording_get_counter (recording, (CounterId) n_frames[type])->name);
    else if (type == SYSPROF_CAPTURE_FRAME_CTRSET)
      ck_assert_double_eq (sysprof_capture_reader_read_counter_set (reader)->values[0].values[0].vdbl,
                           recording_get_counter_value (recording, n_frames[type])->value);
    else
      ck_assert (sysprof_capture_reader_skip (reader));

  ck_assert_uint_eq (n_frames[SYSPROF_CAPTURE_FRAME_SAMPLE], profile_get_total (profile));
  ck_assert_uint_eq (n_frames[SYSPROF_CAPTURE_FRAME_MARK], recording_get_n_marks (recording));
  ck_assert_uint_eq (n_frames[SYSPROF_CAPTURE_FRAME_CTRSET], recording_get_n_counter_values (recording));

  g_autoptr (GList) names = g_hash_table_get_keys (counts);

  for (const GList *name = names; name != NULL; name = name->next)
    ck_assert_uint_eq (GPOINTER_TO_UINT (g_hash_table_lookup (counts, name->data)),
                       self_of_name (profile, name->data));
}
END_TEST

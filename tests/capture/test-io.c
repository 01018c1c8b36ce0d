/* `io` on the real kernel, with a static workload whose calls are known. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/analysis/file-calls.h"
#include "lib/capture/tracers/caller.h"
#include "lib/capture/tracers/file-table.h"
#include "lib/capture/tracers/live-thread.h"
#include "lib/capture/tracers/tracer.h"
#include "tests/support/traced.h"

static const char *
path_of (const char *name)
{
  g_autofree char *directory = g_get_current_dir ();

  return name == NULL || name[0] == '/' ? name : textf ("%s/%s", directory, name);
}

/* `name` is NULL for the files that have none. */
static FileCalls
calls_of (Recording *recording, const char *name)
{
  g_autoptr (Selection) all = selection_new ();
  g_autoptr (GArray) files = file_calls_list (recording, all);
  const char *path = path_of (name);

  for (guint i = 0; i < files->len; i++)
    if (g_strcmp0 (g_array_index (files, FileCalls, i).path, path) == 0)
      return g_array_index (files, FileCalls, i);
  return (FileCalls){ 0 };
}

#define assert_calls(recording, name, ...)                                                                   \
  do                                                                                                         \
    {                                                                                                        \
      const FileCalls expected_ = { __VA_ARGS__ };                                                           \
      const FileCalls found_ = calls_of (recording, name);                                                   \
      ck_assert_uint_eq (found_.n_calls, expected_.n_calls);                                                 \
      ck_assert_uint_eq (found_.n_errors, expected_.n_errors);                                               \
      ck_assert_uint_eq (found_.read_bytes, expected_.read_bytes);                                           \
      ck_assert_uint_eq (found_.written_bytes, expected_.written_bytes);                                     \
    }                                                                                                        \
  while (0)

/* A line for each call: its name, the file's, and then flags, mode, offset, size and result, or "-". */
static const char *
list_calls (const Recording *recording)
{
  const Samples *calls = samples_of_kind (recording, "io");
  g_autoptr (GString) text = g_string_new (NULL);

  for (size_t i = 0; i < samples_get_length (calls); i++)
    {
      const char *path = samples_get_extra (calls, i, IO_EXTRA_PATH).text;
      g_autofree char *name = g_path_get_basename (path != NULL ? path : "?");

      g_string_append_printf (text, "%s %s", samples_get_extra (calls, i, IO_EXTRA_CALL).text, name);
      for (IoExtra extra = IO_EXTRA_FLAGS; extra < N_IO_EXTRAS; extra++)
        if (samples_get_extra (calls, i, extra).number == IO_UNKNOWN)
          g_string_append (text, " -");
        else
          g_string_append_printf (text, " %" G_GINT64_FORMAT, samples_get_extra (calls, i, extra).number);
      g_string_append_c (text, '\n');
    }
  return textf ("%s", text->str);
}

START_TEST (every_call_has_its_file_its_arguments_and_its_stack)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files", NULL);
  const char *calls = list_calls (recording);

  assert_calls (recording, "data", .n_calls = 15, .n_errors = 1, .read_bytes = 1400, .written_bytes = 1500);
  assert_calls (recording, "missing-on-stack", .n_calls = 1, .n_errors = 1);
  assert_calls (recording, "missing-constant", .n_calls = 1, .n_errors = 1);
  ck_assert_uint_eq (samples_get_length (samples_of_kind (recording, "io")), 17);
  assert_contains (calls, textf ("open data %d %d - - ", O_RDWR | O_CREAT, 0640));
  assert_contains (calls, textf ("open data %d 0 - - ", O_NOFOLLOW));
  assert_contains (calls, "pwrite data - - 100 200 200\n");
  assert_contains (calls, "writev data - - - 300 300\n");
  assert_contains (calls, "pwritev data - - 800 500 500\n");
  assert_contains (calls, "pread data - - 7 20 20\n");
  assert_contains (calls, "preadv data - - 0 4096 1300\n");
  assert_contains (calls, textf ("write data - - - 1 %d\n", -EBADF));
  assert_contains (calls, textf ("open missing-constant 0 0 - - %d\n", -ENOENT));
  assert_contains (folded_of (recording, "io"), ";main;write_every_way;create;");
  ck_assert_ptr_null (strstr (folded_of (recording, "io"), "[truncated]"));
}
END_TEST

START_TEST (the_time_of_every_sync_goes_to_its_file)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files sync", NULL);
  const char *calls = list_calls (recording);

  assert_calls (recording, "log", .n_calls = 12, .written_bytes = 4096);
  assert_contains (calls, "fsync log - - - - 0\n");
  assert_contains (calls, "fdatasync log - - - - 0\n");
  assert_contains (calls, "sync_file_range log - - 100 200 0\n");
  assert_contains (calls, "msync log - - - 4096 0\n");
  assert_contains (calls, "fallocate log - - 10 8000 0\n");
  assert_contains (calls, "truncate log - - - 5000 0\n");
  assert_contains (calls, "fadvise log - - 0 300 0\n");
  assert_contains (calls, textf ("syncfs ? - - - - %d\n", -EBADF));
  ck_assert_uint_gt (weight_under (recording, "io", "fsync"), 0);
  ck_assert_uint_ge (calls_of (recording, "log").time_ns,
                     weight_under (recording, "io", "fsync") + weight_under (recording, "io", "fdatasync"));
}
END_TEST

START_TEST (a_copy_is_a_read_of_one_file_and_a_write_of_the_other)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files copy", NULL);

  assert_calls (recording, "source", .n_calls = 5, .read_bytes = 700, .written_bytes = 1000);
  assert_calls (recording, "target", .n_calls = 4, .written_bytes = 700);
  assert_contains (list_calls (recording), "copy_file_range-read source - - - 200 200\n");
  assert_contains (list_calls (recording), "sendfile-write target - - - 100 100\n");
  ck_assert_ptr_null (strstr (folded_of (recording, "io"), "[truncated]"));

  /* A conversion keeps the figures. */
  shell_output ("stashprof-cli convert traced -e io --to perfcore -o perfcore");
  ck_assert_str_eq (shell_output ("stashprof-cli report perfcore --files"),
                    shell_output ("stashprof-cli report traced --files"));
}
END_TEST

START_TEST (sockets_count_what_is_sent_and_what_is_taken)
{
  require_tracepoints ();
  recording_unref (record_traced ("-e io -- files talk", NULL));
  ck_assert_str_eq (shell_output ("stashprof-cli report traced --files --json | jq -c '.files | "
                                  "[map(.calls), map(.read), map(.written) | add]'"),
                    "[5,300,300]");
}
END_TEST

START_TEST (calls_by_path_have_that_path)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files tidy", NULL);

  assert_calls (recording, "sub", .n_calls = 5, .n_errors = 1);
  assert_calls (recording, "sub/old", .n_calls = 2);
  assert_calls (recording, "sub/new", .n_calls = 3, .n_errors = 1);
  assert_contains (list_calls (recording), "rename old - - - - 0\n");
  assert_contains (list_calls (recording), textf ("unlink sub - - - - %d\n", -ENOTEMPTY));
}
END_TEST

START_TEST (files_that_live_for_microseconds_are_named)
{
  const uint64_t n_files = 300;
  uint64_t n_named = 0;

  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files many 300", NULL);

  for (uint64_t size = 1; size <= n_files; size++)
    {
      const char *name = textf ("%" G_GUINT64_FORMAT, size);

      if (calls_of (recording, name).n_calls == 0)
        continue;
      assert_calls (recording, name, .n_calls = 3, .written_bytes = size);
      n_named++;
    }
  ck_assert_uint_eq (calls_of (recording, NULL).n_calls, 3 * (n_files - n_named));
  ck_assert_uint_ge (n_named, n_files * 9 / 10);
}
END_TEST

START_TEST (pipes_that_live_for_microseconds_are_named)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files pipes 100", NULL);
  g_autoptr (Selection) all = selection_new ();
  g_autoptr (GArray) files = file_calls_list (recording, all);

  for (guint i = 0; i < files->len; i++)
    {
      const FileCalls *calls = &g_array_index (files, FileCalls, i);

      if (calls->path != NULL)
        ck_assert (g_str_has_prefix (calls->path, "pipe:[") && calls->written_bytes <= 1 &&
                   calls->n_calls <= 3);
    }
  ck_assert_uint_ge (files->len, 90);
}
END_TEST

START_TEST (a_failed_open_has_its_own_name_or_none)
{
  uint64_t n_named = 0;

  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files miss 150", NULL);

  for (uint64_t i = 1; i <= 150; i++)
    {
      const FileCalls calls = calls_of (recording, textf ("missing-%" G_GUINT64_FORMAT, i));

      ck_assert_uint_le (calls.n_errors, i % 3 + 1);
      n_named += calls.n_errors;
    }
  ck_assert_uint_eq (calls_of (recording, NULL).n_errors, 300 - n_named);
  ck_assert_uint_gt (n_named, 150);
}
END_TEST

START_TEST (names_follow_dup_fork_exec_and_chdir)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io -- files juggle", NULL);

  assert_calls (recording, "a", .n_calls = 5, .written_bytes = 4);
  assert_calls (recording, "b", .n_calls = 4, .written_bytes = 6);
  assert_calls (recording, "sub/c", .n_calls = 2, .written_bytes = 3);
}
END_TEST

static void
assert_no_stale_name (const char *closer)
{
  g_autoptr (Recording) recording = record_traced (textf ("-e io -- files close-by %s", closer), NULL);

  ck_assert_uint_eq (calls_of (recording, "a").written_bytes, 1);
  assert_contains (list_calls (recording), "write ? - - - 9 9\n");
}

START_TEST (a_close_by_a_process_that_shares_the_descriptors_leaves_no_name)
{
  require_tracepoints ();
  assert_no_stale_name ("child");
  assert_no_stale_name ("parent");
}
END_TEST

START_TEST (a_close_through_io_uring_leaves_no_name)
{
  require_tracepoints ();
  if (run_shell ("files close-by ring").status != 0)
    skip_test ("io_uring is closed to us");
  assert_no_stale_name ("ring");
}
END_TEST

START_TEST (the_preloaded_library_makes_no_file_calls)
{
  require_tracepoints ();

  g_autoptr (Recording) recording = record_traced ("-e io,alloc -- allocations processes", NULL);

  assert_contains (list_calls (recording), "open libc.so");
  ck_assert_pstr_eq (strstr (list_calls (recording), "cmdline"), NULL);
  ck_assert_pstr_eq (strstr (folded_of (recording, "io"), ";writer_"), NULL);
}
END_TEST

/* Each name-reading thread allocates one CPU set while it starts, which proves that its allocations are seen.
 * It cannot preempt a program of a higher priority, so `chrt` makes it take the path that reads the maps. */
START_TEST (the_thread_that_reads_names_does_not_wait_for_memory)
{
  require_tracepoints ();
  write_file ("script", "files; files juggle; files miss 20; chrt -f 2 files miss 20; files pipes 5\n");
  shell_output ("stashprof-cli record -e alloc -o own -- " RECORD_TRACED " -e io -- sh script");

  g_autoptr (Recording) own = recording_from_file ("own", NULL);
  const uint64_t size = weight_under (own, "alloc", "run_watcher");
  const size_t n_cpus = (size_t) sysconf (_SC_NPROCESSORS_CONF);

  ck_assert_uint_gt (size, 0);
  ck_assert_uint_le (size, n_cpus * CPU_ALLOC_SIZE (n_cpus));
}
END_TEST

START_TEST (a_flood_loses_stacks_and_no_calls)
{
  require_tracepoints ();
  ck_assert_int_eq (
      signal_and_wait (start_stalled (RECORD_TRACED " -e io", "files flood 10000; kill -CONT $PPID"), 0), 0);

  /* With the profiler stopped, the name may be missed. */
  g_autoptr (Recording) stalled = recording_from_file ("traced", NULL);
  g_autoptr (Recording) brief = record_traced ("-e io --min-duration 10000000 -- files flood 20000", NULL);

  ck_assert_uint_eq (calls_of (stalled, NULL).read_bytes + calls_of (stalled, "/dev/zero").read_bytes, 30000);
  ck_assert_uint_eq (recording_sum_losses (stalled, LOSS_LOST).count, 0);
  ck_assert_uint_gt (weight_under (stalled, "io", "[truncated]"), 0);
  assert_calls (brief, "/dev/zero", .n_calls = 20002, .read_bytes = 60000);
  ck_assert_uint_eq (weight_under (brief, "io", "[short calls]"), weight_of_kind (brief, "io"));
}
END_TEST

START_TEST (a_loss_is_counted_and_makes_no_false_name)
{
  require_tracepoints ();

  g_autoptr (Recording) recording =
      record_overflow ("-e io", "files many 2000; files flood 10000", "true", NULL);
  const Samples *calls = samples_of_kind (recording, "io");
  const char *directory = path_of ("");

  ck_assert_uint_gt (recording_sum_losses (recording, LOSS_LOST).count, 0);
  for (size_t i = 0; i < samples_get_length (calls); i++)
    {
      const char *path = samples_get_extra (calls, i, IO_EXTRA_PATH).text;
      const char *name = path != NULL && g_str_has_prefix (path, directory) ? path + strlen (directory) : "";

      if (g_ascii_isdigit (name[0]) &&
          g_str_equal (samples_get_extra (calls, i, IO_EXTRA_CALL).text, "write"))
        ck_assert_int_eq (samples_get_extra (calls, i, IO_EXTRA_RESULT).number,
                          g_ascii_strtoll (name, NULL, 10));
    }
}
END_TEST

START_TEST (old_descriptors_are_named_and_an_open_call_counts_at_stop)
{
  require_tracepoints ();
  shell_output ("mkfifo fifo");

  const GPid pid = start_shell ("cat <> fifo > copy");

  wait_for_shell (textf ("grep -q '^State:.S' /proc/%d/status && grep -q cat /proc/%d/comm", pid, pid));

  g_autoptr (Collector) collector = collect_process ("perf", "io", pid);
  g_autoptr (Recording) recording = collector_get_recording (collector);

  shell_output ("echo hello > fifo");
  wait_for_shell (textf ("test -s copy && grep -q '^State:.S' /proc/%d/status", pid));
  wait_for_samples (collector, 1);
  assert_succeeds (collector_stop (collector, &error));
  signal_and_wait (pid, SIGKILL);
  assert_calls (recording, "copy", .n_calls = 1, .written_bytes = 6);
  assert_contains (list_calls (recording), "read fifo - - - - -\n");
}
END_TEST

/* sys_enter_openat of a kernel that copies the path, which follows these fields. */
#define OPENAT_FORMAT                                                                                        \
  "name: sys_enter_openat\nID: %s\nformat:\n"                                                                \
  "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"                                   \
  "\tfield:int __syscall_nr;\toffset:8;\tsize:4;\tsigned:1;\n"                                               \
  "\tfield:int dfd;\toffset:16;\tsize:8;\tsigned:0;\n"                                                       \
  "\tfield:const char * filename;\toffset:24;\tsize:8;\tsigned:0;\n"                                         \
  "\tfield:int flags;\toffset:32;\tsize:8;\tsigned:0;\n"                                                     \
  "\tfield:umode_t mode;\toffset:40;\tsize:8;\tsigned:0;\n"                                                  \
  "\tfield:__data_loc char[] __filename_val;\toffset:48;\tsize:4;\tsigned:0;\n\n"                            \
  "print fmt: \"filename: 0x%%08lx \\\"%%s\\\"\", REC->filename, __get_str(__filename_val)\n"

typedef struct
{
  PerfPlan *plan;
  Tracer *tracer;
  int64_t time_ns;
} Stage;

static void
fire (Stage *stage, const char *tracepoint, const void *raw, size_t size)
{
  const uint64_t id = g_ascii_strtoull (shell_output ("cat tracing/events/%s/id", tracepoint), NULL, 10);
  Hit hit = { .role = -1,
              .stamp = { .pid = INT32_MAX, .tid = INT32_MAX, .time_ns = ++stage->time_ns },
              .raw = cursor_init (raw, size, G_BYTE_ORDER) };

  for (guint i = 0; i < stage->plan->events->len; i++)
    {
      const PerfProbe *probe = &perf_plan_get_event (stage->plan, i)->probe;

      if (probe->config == id && probe->lane == PERF_LANE_MAIN)
        hit.role = probe->role;
    }
  ck_assert_int_ge (hit.role, 0);
  stage->tracer->class->take (stage->tracer, &hit);
}

static void
enter_call (Stage *stage, long number, long fd)
{
  const long raw[8 / sizeof (long) + 7] = { [8 / sizeof (long)] = number, fd };

  fire (stage, "raw_syscalls/sys_enter", raw, sizeof raw);
}

static void
leave_call (Stage *stage, long number, long result)
{
  const long raw[] = { [8 / sizeof (long)] = number, result };

  fire (stage, "raw_syscalls/sys_exit", raw, sizeof raw);
}

/* `path` is NULL where the kernel could not read it. */
static void
copy_path (Stage *stage, const char *path)
{
  uint32_t raw[64] = { [12] = 52 | (path != NULL ? (uint32_t) strlen (path) + 1 : 0) << 16 };

  g_strlcpy ((char *) &raw[13], path != NULL ? path : "", sizeof raw - 52);
  fire (stage, "syscalls/sys_enter_openat", raw, sizeof raw);
}

static void
produce_copied_paths (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  static const char *const missing[] = { "/a/../up", "/caf\303\251", "/cut...", "/\303.cole", NULL };
  const int32_t pid = getpid ();
  const SourceOptions options = { .pids = &pid, .n_pids = 1, .unwind = UNWIND_FP, .tracing_dir = "tracing" };
  g_autoptr (PerfPlan) plan = perf_plan_new (&options, NULL);
  g_autoptr (Tracer) tracer = io_tracer_new (&(TracerSetup){ "io", &options, plan, *sink }, NULL);
  Stage stage = { plan, tracer, 1000 };

  ck_assert_ptr_nonnull (tracer);
  enter_call (&stage, SYS_openat, AT_FDCWD);
  copy_path (&stage, "/plain");
  leave_call (&stage, SYS_openat, 3);
  enter_call (&stage, SYS_close, 3);
  leave_call (&stage, SYS_close, 0);

  /* No path is copied for this call, and it must not get that of the call before. */
  enter_call (&stage, SYS_openat, AT_FDCWD);
  leave_call (&stage, SYS_openat, 3);
  for (size_t i = 0; i < G_N_ELEMENTS (missing); i++)
    {
      copy_path (&stage, missing[i]);
      enter_call (&stage, SYS_openat, AT_FDCWD);
      leave_call (&stage, SYS_openat, -ENOENT);
    }
  tracer->class->notify (tracer, &(PerfNotice){ .type = PERF_NOTICE_OFF, .time_ns = stage.time_ns });
}

START_TEST (the_path_that_a_newer_kernel_copies_is_used_unless_it_is_damaged)
{
  const char *openat = "tracing/events/syscalls/sys_enter_openat";

  require_tracepoints ();
  shell_output ("mkdir tracing && mount -t tracefs none tracing");
  write_file ("format", textf (OPENAT_FORMAT, shell_output ("cat %s/id", openat)));
  shell_output ("mount --bind format %s/format", openat);

  g_autoptr (Recording) recording = recording_from_events (produce_copied_paths, NULL);

  shell_output ("umount -R tracing");
  assert_calls (recording, "/plain", .n_calls = 2);
  assert_calls (recording, "/a/../up", .n_calls = 1, .n_errors = 1);
  assert_calls (recording, "/caf\303\251", .n_calls = 1, .n_errors = 1);
  assert_calls (recording, NULL, .n_calls = 4, .n_errors = 3);
}
END_TEST

static const char *
name_after_look (FileTable *table, int32_t fd, int64_t from_ns)
{
  FdLookup lookup = { .fd = fd, .from_ns = from_ns, .text = g_strdup ("/seen") };

  file_table_believe (table, &lookup);
  g_free (lookup.text);

  g_autoptr (OpenFile) file = file_table_get (table, fd, 1000);

  return textf ("%s", file->name != NULL ? file->name : "unknown");
}

START_TEST (only_private_memory_that_cannot_be_written_is_constant)
{
  const size_t page = (size_t) getpagesize ();
  const size_t n_pages = 400; /* the maps take several reads */
  char *pages = mmap (NULL, n_pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *shared = mmap (NULL, page, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

  for (size_t i = 1; i < n_pages - 1; i += 2)
    ck_assert_int_eq (mprotect (pages + i * page, page, PROT_READ), 0);
  for (size_t i = 0; i < n_pages - 1; i++)
    ck_assert_uint_eq (live_thread_measure_constant (getpid (), (uintptr_t) pages + i * page + 5),
                       i % 2 * (page - 5));
  ck_assert_uint_eq (live_thread_measure_constant (getpid (), (uintptr_t) shared), 0);
  ck_assert_uint_eq (live_thread_measure_constant (getpid (), 1), 0);
  munmap (pages, n_pages * page);
  munmap (shared, page);
}
END_TEST

START_TEST (a_look_that_a_change_has_overtaken_is_not_believed)
{
  FileTable *table = file_table_new (0);
  g_autoptr (OpenFile) reopened = open_file_new ();

  file_table_forget (table, 3, 4, 20);
  file_table_set (table, 3, reopened, 30);
  ck_assert_str_eq (name_after_look (table, 3, 10), "unknown");
  ck_assert_str_eq (name_after_look (table, 4, 10), "unknown");
  ck_assert_str_eq (name_after_look (table, 3, 40), "/seen");

  /* The name was read while a close() was in progress. */
  file_table_forget (table, 5, 5, 50);
  ck_assert_str_eq (name_after_look (table, 5, 60), "/seen");
  file_table_confirm_close (table, 5, 70);
  ck_assert_str_eq (name_after_look (table, 5, 60), "unknown");

  /* A descriptor that was only mentioned is not the same file in a child. */
  open_file_unref (file_table_get (table, 6, 80));

  FileTable *child = file_table_fork (table, 90, 100);

  ck_assert_str_eq (name_after_look (table, 6, 110), "/seen");
  ck_assert_str_eq (name_after_look (child, 6, 95), "unknown");
  ck_assert_str_eq (name_after_look (child, 3, 95), "/seen");
  file_table_free (child);

  file_table_give_up (table);
  ck_assert_str_eq (name_after_look (table, 3, 2000), "unknown");
  file_table_free (table);
}
END_TEST

/* The open began at 100 and was given the address 0x1000, where "/seen\t" is seen. */
static const char *
name_after_failure (uint64_t address, int64_t halted_ns, const char *copy)
{
  g_autoptr (OpenFile) file = open_file_new ();
  Caller caller = { .entered_ns = 100, .awaited = open_file_ref (file), .awaited_address = 0x1000 };
  FdLookup lookup = { .address = address, .halted_ns = halted_ns, .text = g_strdup ("/seen\t") };

  file->given = g_strdup (copy);
  caller_believe_path (&caller, &lookup);
  g_free (lookup.text);
  open_file_unref (caller.awaited);
  return textf ("%s", file->given != NULL ? file->given : "unknown");
}

START_TEST (the_path_of_an_earlier_failure_is_not_lent_to_the_next)
{
  ck_assert_str_eq (name_after_failure (0x1000, 110, NULL), "/seen\t");
  ck_assert_str_eq (name_after_failure (0x1000, 90, NULL), "unknown");

  /* A path in read-only memory is the same for every call. */
  ck_assert_str_eq (name_after_failure (0x1000, 0, NULL), "/seen\t");
  ck_assert_str_eq (name_after_failure (0x2000, 0, NULL), "unknown");

  /* Its memory may have been remapped, so a path that the kernel copied at the call's start wins, unless the
   * two differ only where the kernel replaced a character with a dot. */
  ck_assert_str_eq (name_after_failure (0x1000, 0, "/seen."), "/seen\t");
  ck_assert_str_eq (name_after_failure (0x1000, 0, "/s.en."), "/s.en.");
  ck_assert_str_eq (name_after_failure (0x1000, 0, "/seen"), "/seen");
  ck_assert_str_eq (name_after_failure (0x1000, 0, "/seen.."), "/seen..");
}
END_TEST

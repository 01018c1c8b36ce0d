/* Processes, address spaces and heaps over time, seen through the stacks that they give. */
#include "lib/os/task-stat.h"
#include "tests/support/names.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/ingest/intake.h"

/* One event a line: a letter, a pid, a tid, three numbers and a word. */
typedef struct
{
  char type;
  int32_t pid;
  int32_t tid;
  uint64_t a;
  uint64_t b;
  uint64_t c;
  const char *text;
} Step;

static void
play_step (const Step *step, Event event, const EventSink *sink)
{
  const uint64_t addresses[] = { step->a, step->b };
  const EventFrame frame = { .name = step->text };

  switch (step->type)
    {
    case 'x':
    case 'r':
      event.type = step->type == 'x' ? EVENT_EXEC : EVENT_RENAME;
      event.task.name = step->text;
      break;
    case 'm':
    case 'u':
      event.type = step->type == 'm' ? EVENT_MAP : EVENT_UNMAP;
      event.map = (EventMap){ .start = step->a, .end = step->b, .offset = step->c, .path = step->text };
      break;
    case 'f':
      event.type = EVENT_FORK;
      event.fork.parent_pid = PID_UNKNOWN;
      event.fork.parent_tid = (int32_t) step->a;
      break;
    case 'e':
      event.type = EVENT_EXIT;
      break;
    case '+':
    case '-':
      event.type = step->type == '+' ? EVENT_ALLOCATION : EVENT_FREE;
      event.memory.address = step->a;
      event.memory.size = step->b;
      event.memory.stack = (EventStack){ .frames = &frame, .n_frames = 1 };
      break;
    case 'n':
      event.type = EVENT_SYMBOL;
      event.symbol = (EventSymbol){ SYMBOL_IN_PROCESS, step->a, step->b, step->text, NULL };
      break;
    default:
      event.sample.kind = &kind_cpu;
      event.sample.stack = (EventStack){ .addresses = addresses, .n_addresses = step->b != 0 ? 2 : 1 };
    }
  event_emit (sink, &event);
}

static void
play (const EventSink *sink, gpointer data)
{
  const Step *steps = data;

  for (int i = 0; steps[i].type != 0; i++)
    play_step (&steps[i],
               (Event){ .type = EVENT_SAMPLE, .pid = steps[i].pid, .tid = steps[i].tid, .time_ns = i }, sink);
}

#define EXEC(pid, name)                                                                                      \
  {                                                                                                          \
    'x', pid, pid, 0, 0, 0, name                                                                             \
  }
#define RENAME(pid, tid, name)                                                                               \
  {                                                                                                          \
    'r', pid, tid, 0, 0, 0, name                                                                             \
  }
#define MAP(pid, start, end, offset, path)                                                                   \
  {                                                                                                          \
    'm', pid, pid, start, end, offset, path                                                                  \
  }
#define UNMAP(pid, start, end)                                                                               \
  {                                                                                                          \
    'u', pid, pid, start, end, 0, NULL                                                                       \
  }
#define FORK(pid, tid, parent_tid)                                                                           \
  {                                                                                                          \
    'f', pid, tid, parent_tid, 0, 0, NULL                                                                    \
  }
#define EXIT(pid, tid)                                                                                       \
  {                                                                                                          \
    'e', pid, tid, 0, 0, 0, NULL                                                                             \
  }
#define SAMPLE(pid, tid, address, caller)                                                                    \
  {                                                                                                          \
    's', pid, tid, address, caller, 0, NULL                                                                  \
  }
#define NAME(pid, start, size, name)                                                                         \
  {                                                                                                          \
    'n', pid, pid, start, size, 0, name                                                                      \
  }
#define ALLOCATE(pid, address, size, name)                                                                   \
  {                                                                                                          \
    '+', pid, pid, address, size, 0, name                                                                    \
  }
#define RELEASE(pid, tid, address)                                                                           \
  {                                                                                                          \
    '-', pid, tid, address, 0, 0, NULL                                                                       \
  }
#define PLAY(...) recording_from_events (play, (Step[]){ __VA_ARGS__, { 0 } })

START_TEST (a_mapping_replaces_only_the_part_that_it_covers)
{
  g_autoptr (Recording) recording = PLAY (
      EXEC (1, "p"), MAP (1, 0x1000, 0x5000, 0x100, "/none/a"), SAMPLE (1, 1, 0x2010, 0),
      MAP (1, 0x2000, 0x3000, 0, "/none/b"), UNMAP (1, 0x4000, 0x4800), SAMPLE (1, 1, 0x1010, 0),
      SAMPLE (1, 1, 0x2010, 0), SAMPLE (1, 1, 0x3010, 0), SAMPLE (1, 1, 0x4010, 0), SAMPLE (1, 1, 0x4810, 0));

  ck_assert_str_eq (folded_of (recording, NULL),
                    "p;[unknown] 1\np;a+0x110 1\np;a+0x1110 1\np;a+0x2110 1\np;a+0x3910 1\np;b+0x10 1\n");
}
END_TEST

START_TEST (anonymous_memory_in_the_middle_of_a_file_is_its_moved_text)
{
  g_autoptr (Recording) recording =
      PLAY (EXEC (1, "p"), MAP (1, 0x1000, 0x2000, 0, "/none/a"), MAP (1, 0x2000, 0x3000, 0x2000, "//anon"),
            MAP (1, 0x3000, 0x4000, 0x2000, "/none/a"), MAP (1, 0x4000, 0x5000, 0x4000, "//anon"),
            MAP (1, 0x5000, 0x6000, 0, "/none/a"), SAMPLE (1, 1, 0x2010, 0), SAMPLE (1, 1, 0x4010, 0));

  ck_assert_str_eq (folded_of (recording, NULL), "p;[unknown] 1\np;a+0x1010 1\n");
}
END_TEST

START_TEST (anonymous_memory_over_a_program_is_its_text_but_not_its_data)
{
  build_calls ("gcc -O1 -Wl,-z,noseparate-code", "calls");

  const uint64_t outer = 0x10000 + extent_of_symbol ("calls", "outer").offset;
  g_autoptr (Recording) recording =
      PLAY (EXEC (1, "p"), MAP (1, 0x10000, 0x30000, 0, absolute_path ("calls")),
            MAP (1, 0x10000, 0x12000, 0, "//anon"), MAP (1, 0x20000, 0x21000, 0, "//anon"),
            SAMPLE (1, 1, outer, 0), SAMPLE (1, 1, 0x20010, 0));

  ck_assert_str_eq (folded_of (recording, NULL), "p;[unknown] 1\np;outer 1\n");
}
END_TEST

START_TEST (a_return_address_is_looked_up_minus_one)
{
  g_autoptr (Recording) recording =
      PLAY (EXEC (1, "p"), MAP (1, 0x1000, 0x2000, 0, "/none/a"), SAMPLE (1, 1, 0x1100, 0x1100),
            NAME (1, 0x1000, 0x100, "caller"), NAME (1, 0x1100, 0x100, "callee"));

  ck_assert_str_eq (folded_of (recording, NULL), "p;caller;callee 1\n");
}
END_TEST

START_TEST (a_fork_inherits_maps_and_an_exec_drops_them)
{
  g_autoptr (Recording) recording =
      PLAY (EXEC (1, "sh"), MAP (1, 0x1000, 0x2000, 0, "/none/a"), FORK (2, 2, 1),
            MAP (1, 0x1000, 0x2000, 0, "/none/b"), SAMPLE (2, 2, 0x1001, 0), SAMPLE (1, 1, 0x1002, 0),
            EXEC (2, "cc"), SAMPLE (2, 2, 0x1001, 0));

  ck_assert_str_eq (folded_of (recording, NULL), "cc;[unknown] 1\nsh;a+0x1 1\nsh;b+0x2 1\n");
  ck_assert_int_eq (recording_get_process (recording, 0).parent_pid, 1);
  ck_assert_int_eq (recording_get_process (recording, 0).start_ns, 2);
  ck_assert_int_eq (recording_get_process (recording, 0).end_ns, 6);
}
END_TEST

START_TEST (a_reused_pid_is_another_process)
{
  g_autoptr (Recording) recording = PLAY (
      EXEC (1, "init"), EXEC (5, "old"), MAP (5, 0x1000, 0x2000, 0, "/none/a"), SAMPLE (5, 5, 0x1001, 0),
      EXIT (5, 5), SAMPLE (5, 5, 0x1001, 0), FORK (5, 5, 1), SAMPLE (5, 5, 0x1001, 0));

  ck_assert_str_eq (folded_of (recording, NULL), "init;[unknown] 1\nold;a+0x1 2\n");
  ck_assert_uint_eq (recording_get_n_threads (recording), 2);
}
END_TEST

START_TEST (threads_outlive_the_main_one_and_keep_their_own_names)
{
  g_autoptr (Recording) recording =
      PLAY (EXEC (1, "p"), MAP (1, 0x1000, 0x2000, 0, "/none/a"), FORK (PID_UNKNOWN, 2, 1),
            RENAME (1, 2, "worker"), EXIT (1, 1), SAMPLE (PID_UNKNOWN, 2, 0x1001, 0), EXIT (1, 2));

  ck_assert_str_eq (folded_of (recording, NULL), "p;a+0x1 1\n");
  ck_assert_str_eq (recording_get_thread (recording, 0).name, "worker");
  ck_assert_int_eq (recording_get_process (recording, 0).end_ns, 6);
}
END_TEST

START_TEST (a_thread_finds_its_process_though_its_parent_is_gone)
{
  shell_output ("mkdir -p proc/10/task/12; printf 'Name:\\tapp\\nTgid:\\t10\\n' | tee proc/10/status > "
                "proc/10/task/12/status");

  g_autoptr (Recording) recording = recording_from_events_on (
      &(MachineOptions){ .proc_dir = "proc" }, play,
      (Step[]){ FORK (PID_UNKNOWN, 12, 11), SAMPLE (PID_UNKNOWN, 12, 0x1001, 0), { 0 } });

  ck_assert_int_eq (recording_get_process (recording, 0).pid, 10);
}
END_TEST

START_TEST (leaks_and_peaks_follow_from_allocations_and_frees)
{
  g_autoptr (Recording) recording = PLAY (
      EXEC (1, "p"), EXEC (2, "q"), FORK (1, 3, 1), ALLOCATE (1, 0x10, 5, "early"), RELEASE (1, 1, 0x10),
      ALLOCATE (1, 0x10, 100, "kept"), ALLOCATE (1, 0x20, 30, "brief"), ALLOCATE (2, 0x20, 7, "other"),
      RELEASE (1, 3, 0x20), RELEASE (1, 1, 0x99), ALLOCATE (1, 0x30, 20, "late"));

  ck_assert_str_eq (folded_of (recording, "alloc"),
                    "p;brief 30\np;early 5\np;kept 100\np;late 20\nq;other 7\n");
  ck_assert_str_eq (folded_of (recording, "leak"), "p;kept 100\np;late 20\nq;other 7\n");
  ck_assert_str_eq (folded_of (recording, "peak"), "p;brief 30\np;kept 100\nq;other 7\n");
}
END_TEST

static _Atomic int64_t skipped_ns;

/* The linker puts this in the place of clock_now_ns(), so that a test can let time pass. */
int64_t read_test_clock (void) __asm__("__wrap_clock_now_ns");
int64_t read_real_clock (void) __asm__("__real_clock_now_ns");

int64_t
read_test_clock (void)
{
  return read_real_clock () + skipped_ns;
}

/* As the sysprof tracer gives it: a thread and an address, and nothing of maps, forks or execs. */
static void
take_bare_sample (Intake *intake, int32_t tid, uint64_t address)
{
  const EventSink sink = intake_get_sink (intake);

  play_step (&(Step) SAMPLE (PID_UNKNOWN, tid, address, 0),
             (Event){ .type = EVENT_SAMPLE, .pid = PID_UNKNOWN, .tid = tid }, &sink);
}

static int32_t
read_pid (FILE *from)
{
  char line[32];

  ck_assert_ptr_nonnull (fgets (line, sizeof line, from));
  return (int32_t) g_ascii_strtoll (line, NULL, 10);
}

START_TEST (an_unannounced_exec_is_seen_though_the_addresses_stay)
{
  g_autoptr (Recording) recording = recording_new ();
  g_autoptr (GArray) pids = g_array_new (FALSE, FALSE, sizeof (int32_t));
  char *argv[] = { (char[]){ "./one" }, NULL };
  int to_child;
  int from_child;
  GPid pid;

  write_file ("p.c", "#include <stdio.h>\n#include <unistd.h>\nvoid NAME (void) {}\n"
                     "int main (void) { dprintf (1, \"%d\\n\", getpid ());"
                     "return getchar () != EOF && execl (\"two\", \"two\", NULL); }\n");
  shell_output ("gcc -no-pie -DNAME=first p.c -o one && gcc -no-pie -g -DNAME=second p.c -o two");

  const uint64_t address = extent_of_symbol ("one", "first").address;

  ck_assert_uint_eq (extent_of_symbol ("two", "second").address, address);
  ck_assert (g_spawn_async_with_pipes (NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid,
                                       &to_child, &from_child, NULL, NULL));
  g_array_append_val (pids, pid);

  FILE *answers = fdopen (from_child, "r");
  g_autoptr (RunState) run = run_state_new (&(MachineOptions){ 0 }, true);
  Intake *intake =
      intake_new (run, recording, &(IntakeSetup){ .is_live = true, .lacks_maps = true, .only_pids = pids });

  take_bare_sample (intake, read_pid (answers), address);
  ck_assert_int_eq (write (to_child, "x", 1), 1);
  ck_assert_int_eq (read_pid (answers), pid);
  skipped_ns += NS_PER_SECOND / 500; /* /proc is asked once a millisecond at most */

  /* From before the exec, in a library that is gone. */
  take_bare_sample (intake, pid, 0x2000);
  take_bare_sample (intake, pid, 0x2000);
  take_bare_sample (intake, pid, address);

  take_bare_sample (intake, getpid (), address);
  ck_assert (!has_note (recording, "left out"));
  take_bare_sample (intake, INT32_MAX, address);
  ck_assert (has_note (recording, "left out"));

  intake_finish (intake, NULL);
  ck_assert_str_eq (folded_of (recording, NULL), "one;[unknown] 2\none;first 1\ntwo;second 1\n");
  ck_assert_uint_eq (recording_get_n_processes (recording), 2);
  intake_free (intake);
  close (to_child);
  fclose (answers);
}
END_TEST

START_TEST (stat_is_read_after_any_name)
{
  g_autoptr (GString) text = g_string_new ("7 (a) R 1 (b) S");
  TaskStat stat;

  for (int column = 4; column <= 52; column++)
    {
      ck_assert (task_stat_parse (text->str, &stat) == (column > 24));
      g_string_append_printf (text, " %d", column);
    }
  ck_assert_int_eq (stat.state, 'S');
  ck_assert_int_eq (stat.cpu_ticks, 14 + 15 + 16 + 17);
  ck_assert_int_eq (stat.n_threads, 20);
  ck_assert_int_eq (stat.start_ticks, 22);
  ck_assert_int_eq (stat.n_resident_pages, 24);
  ck_assert_int_eq (stat.cpu, 39);
}
END_TEST

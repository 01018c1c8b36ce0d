/* Records programs that have no frame pointers with the perf engine, and looks at their stacks. */

#include <errno.h>
#include <sys/syscall.h>

#include "tests/support/kernel-walk.h"
#include "tests/support/tracing.h"

/* The C library's inner functions have names only where its debug symbols are installed. */
#define FROM_START "^stacks;_start;.*;main;repeat;"
#define ANY "([^;]*;)*"

static const char *unwind_mode = "dwarf";

/* Makes a test for each of --unwind dwarf and --unwind kernel. */
#define TEST_BOTH_WAYS(name)                                                                                 \
  static void name (void);                                                                                   \
  START_TEST (name##_from_copies)                                                                            \
  {                                                                                                          \
    name ();                                                                                                 \
  }                                                                                                          \
  END_TEST                                                                                                   \
  START_TEST (name##_in_the_kernel)                                                                          \
  {                                                                                                          \
    kernel_programs_free (require_kernel_programs ());                                                       \
    unwind_mode = "kernel";                                                                                  \
    name ();                                                                                                 \
  }                                                                                                          \
  END_TEST                                                                                                   \
  static void name (void)

static void
build (const char *flags)
{
  shell_output ("cc -O2 -pthread %s %s -o stacks", flags, source_path ("tests/workloads/stacks.c"));
}

/* Returns the folded stacks, without the lines for unsampled time, which have no stack to unwind. */
static const char *
record (const char *arguments)
{
  return shell_output (
      "stashprof-cli record --engine perf --unwind %s -F 2000 -o out.stashprof %s > /dev/null && "
      "stashprof-cli convert out.stashprof --show-runtime --to folded -o - | grep -vF ';" UNSAMPLED_BRIEF
      " '",
      unwind_mode, arguments);
}

/* Some stacks must match `part`, and at least `percent` of their weight must also match `whole`. */
static void
assert_share (const char *folded, const char *part, const char *whole, uint32_t percent)
{
  g_auto (GStrv) lines = g_strsplit (folded, "\n", -1);
  const char *odd_line = "";
  uint64_t n_part = 0;
  uint64_t n_whole = 0;

  for (size_t i = 0; lines[i] != NULL; i++)
    if (g_regex_match_simple (part, lines[i], 0, 0))
      {
        const uint64_t weight = g_ascii_strtoull (strrchr (lines[i], ' '), NULL, 10);

        n_part += weight;
        if (g_regex_match_simple (whole, lines[i], 0, 0))
          n_whole += weight;
        else
          odd_line = lines[i];
      }
  ck_assert_msg (n_part > 0, "no stack matches %s in:\n%.2000s", part, folded);
  ck_assert_msg (100 * n_whole >= percent * n_part,
                 "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " match %s; not:\n%.2000s", n_whole, n_part,
                 whole, odd_line);
}

static void
assert_all (const char *folded, const char *part, const char *whole)
{
  assert_share (folded, part, whole, 100);
}

/* Records a command, and checks that all of its stacks through spin() match `whole`. */
static void
assert_spin_stacks (const char *arguments, const char *whole)
{
  assert_all (record (arguments), ";spin[; ]", whole);
}

/* The cause and the remedy that the report gives for the broken stacks of the last recording. */
static const char *
explain_broken_stacks (void)
{
  return shell_output ("stashprof-cli report --json out.stashprof | "
                       "jq -r 'first (.trust.doubts[] | select (.type == \"broken\")) | .cause, .remedy'");
}

TEST_BOTH_WAYS (stacks_through_libraries_and_the_vdso_reach_the_start)
{
  build ("-fomit-frame-pointer");
  assert_all (record ("-- ./stacks library"), ";compare[; ]", FROM_START "run_library;" ANY "compare");
  assert_spin_stacks ("-- ./stacks aligned", FROM_START "run_aligned;spin");
  assert_all (record ("-- ./stacks vdso"), "clock_gettime", FROM_START);
}

TEST_BOTH_WAYS (a_threads_stacks_reach_clone)
{
  build ("-fomit-frame-pointer");

  const char *folded = record ("-- ./stacks thread");

  assert_all (folded, ";spin[; ]", "^stacks;[^;]*(clone|libc\\.so)[^;]*;" ANY "work;spin");
  assert_share (folded, ".", "^stacks;[^[]", 99);
}

TEST_BOTH_WAYS (a_signal_handler_has_the_interrupted_code_as_its_parent)
{
  build ("-fomit-frame-pointer");
  assert_spin_stacks ("-- ./stacks signal", FROM_START "run_signal;" ANY "handle_signal;spin");
}

START_TEST (only_a_handlers_own_stack_is_copied)
{
  build ("-fomit-frame-pointer");
  assert_spin_stacks ("-- ./stacks signal-stack", "^stacks;\\[truncated\\];" ANY "handle_signal;spin");
  assert_contains (explain_broken_stacks (), "on another stack");
}
END_TEST

TEST_BOTH_WAYS (a_coroutines_stack_is_whole)
{
  build ("-fomit-frame-pointer");
  assert_spin_stacks ("-- ./stacks coroutine", "^stacks;(__start_context|libc\\.so[^;]*);be_coroutine;spin");
  assert_spin_stacks ("-- ./stacks fiber", "^stacks;finish_fiber;be_fiber;spin");
  assert_spin_stacks ("-- ./stacks bare-fiber", "^stacks;be_fiber;spin");
  assert_spin_stacks ("-- ./stacks stray-fiber", "^stacks;\\[truncated\\];be_fiber;spin");
  assert_all (record ("-e alloc -- ./stacks coroutine"), "be_coroutine",
              "^stacks;(__start_context|libc\\.so[^;]*);be_coroutine ");
}

START_TEST (an_untouched_page_is_not_taken_for_a_deep_stack)
{
  /* Stack clash probes would touch the pages. */
  build ("-fomit-frame-pointer -fno-stack-clash-protection");

  const char *folded = record ("-- ./stacks untouched");

  if (strstr (folded, "[truncated];work_under_buffer") == NULL)
    skip_test ("this kernel fills threads' stacks with huge pages");
  assert_contains (explain_broken_stacks (), "not in memory");
  ck_assert_ptr_null (strstr (explain_broken_stacks (), "--stack-size"));
}
END_TEST

static const char *
record_java (const char *option)
{
  /* -Xbatch waits for the compiler, so that a busy machine does not leave the methods to the interpreter. */
  const char *folded = record (textf (
      "-- sh -c 'echo $$ > pid; exec java -Xbatch -XX:-UsePerfData -XX:CompileCommand=dontinline,Calls::* "
      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit %s Calls'",
      option));

  shell_output ("rm /tmp/perf-$(cat pid).map");
  return folded;
}

/* If the VM's memory cannot be read, as for a perf.data file, there are only frame pointers to go by. */
TEST_BOTH_WAYS (a_java_stack_is_whole_only_if_it_has_its_callers)
{
  refuse_system_calls (SYS_process_vm_readv, SYS_process_vm_readv, EPERM);
  require_program ("javac");
  shell_output ("javac -d . %s", source_path ("tests/workloads/Calls.java"));
  assert_share (record_java (""), "Calls\\.leaf", "^java;\\[truncated\\];", 99);
  assert_contains (explain_broken_stacks (), "Run java with -XX:+PreserveFramePointer");
  assert_share (record_java ("-XX:+PreserveFramePointer"), "Calls\\.leaf",
                "^java;[^[].*JavaMain;.*(Interpreter|middle[^;]*);[^;]*Calls\\.leaf", 99);
}

TEST_BOTH_WAYS (samples_in_the_kernel_have_their_user_stacks)
{
  require_root ();
  build ("-fomit-frame-pointer");
  assert_all (record ("-- ./stacks kernel"), "getppid.*_\\[k\\]", FROM_START "run_kernel;[^;]*getppid");
}

TEST_BOTH_WAYS (processes_are_whole_as_they_exec_and_load)
{
  require_root ();
  build ("-fomit-frame-pointer");

  const char *folded = record ("-- ./stacks exec");

  assert_share (folded, "execve_\\[k\\]", "^[^;]*;[^[]", 98);
  assert_share (folded, ".", "^[^;]*;[^[]", 97);
  ck_assert_ptr_null (strstr (folded, ";[truncated];[unknown];entry_SYSCALL_64"));
}

TEST_BOTH_WAYS (generated_code_is_crossed_by_its_frame_pointer)
{
  build ("-fomit-frame-pointer");
  assert_spin_stacks ("-- ./stacks generated", FROM_START "run_generated;[^;]*;spin");
}

START_TEST (a_stack_deeper_than_the_copy_is_truncated_and_explained)
{
  build ("-fomit-frame-pointer");
  assert_spin_stacks ("-- ./stacks deep", "^stacks;\\[truncated\\];(descend;){15,17}spin");
  assert_contains (shell_output ("stashprof-cli report out.stashprof 2>&1"), "--stack-size");
  assert_spin_stacks ("--stack-size 8192 -- ./stacks deep", "^stacks;\\[truncated\\];(descend;){3,5}spin");
}
END_TEST

START_TEST (frame_pointers_continue_a_stack_beyond_the_copy)
{
  build ("-O0 -fno-omit-frame-pointer");
  assert_share (record ("-- ./stacks deep"), ";spin[; ]", ";main;repeat;run_deep;(descend;){40}spin", 99);
}
END_TEST

TEST_BOTH_WAYS (a_library_never_gets_the_rules_of_the_one_that_it_replaced)
{
  shell_output (
      "cc='cc -O2 -fomit-frame-pointer %s'; $cc -o plugins -ldl && "
      "$cc -shared -fPIC -DFRAME_BYTES=200 -o small.so && $cc -shared -fPIC -DFRAME_BYTES=400 -o large.so",
      source_path ("tests/workloads/plugins.c"));
  assert_spin_stacks ("-- ./plugins", "^plugins;_start;" ANY "main;use_library;plugin;spin");
}

TEST_BOTH_WAYS (a_32_bit_program_is_whole)
{
  shell_output ("as --32 %s -o narrow.o && ld -m elf_i386 narrow.o -o narrow",
                source_path ("tests/workloads/stacks-32.s"));
  assert_share (record ("-- ./narrow"), ";inner[; ]", "^narrow;_start;outer;inner", 99);
}

TEST_BOTH_WAYS (goroutines_are_whole)
{
  require_program ("go");
  shell_output ("go build -o goroutines %s", source_path ("tests/workloads/goroutines.go"));

  const char *folded = record ("-- ./goroutines");

  assert_share (folded, "main\\.leaf ",
                "^goroutines;runtime\\.goexit[^;]*;" ANY "main\\.outer;main\\.middle;main\\.leaf ", 99);
  assert_share (folded, "main\\.middle ",
                "^goroutines;runtime\\.goexit[^;]*;" ANY "main\\.outer;main\\.middle ", 99);
}

TEST_BOTH_WAYS (pythons_stacks_reach_the_start)
{
  require_program ("/usr/bin/python3");
  assert_share (record (textf ("-- /usr/bin/python3 %s 0.5", source_path ("tests/bench/workloads/busy.py"))),
                ".", "^python3;[^[]", 99);
}

TEST_BOTH_WAYS (nodes_stacks_cross_its_jit)
{
  require_program ("node");

  const char *folded = record (textf ("-- node %s 1", source_path ("tests/bench/workloads/busy.js")));
  const char *report = shell_output ("stashprof-cli report out.stashprof 2>&1");
  const bool is_read = g_regex_match_simple ("^v2[024]\\.", shell_output ("node --version"), 0, 0);

  /* In another version JIT code has no names without a perf map, and Debian's stripped Node has few others.
   */
  assert_share (folded, is_read ? ";Module\\._compile;" : ";\\[unknown\\]",
                "^(node|MainThread);[^;]*;__libc_start_main;.*node::Start", 90);
  assert_contains (report, is_read ? "busy.js" : "--perf-basic-prof");
}

/* On a signal stack, a sample is whole only if the kernel has the rules of both the program and libc. */
static bool
has_kernel_learned_rules (Collector *collector)
{
  g_autoptr (Recording) recording = collector_get_recording (collector);

  return g_regex_match_simple ("^whole-stacks;_start;.*;work_in_libc", folded_of (recording, NULL),
                               G_REGEX_MULTILINE, 0);
}

/* Runs the workload once in each of `modes`, named after the mode, once an earlier process of it has made the
 * kernel ask for its rules. */
static const char *
record_later_processes (const char *modes)
{
  g_autoptr (Collector) collector = collector_new (NULL, NULL);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  options.unwind = UNWIND_KERNEL;
  options.command = g_strdupv ((char *[]){ "sh", "script", NULL });
  write_file ("script",
              textf (AWAIT "export LD_BIND_NOW=1; whole-stacks signal-stack 999999 &\n"
                           "await test -e go; kill $!\n"
                           "for mode in %s; do ln -s %s $mode; ./$mode $mode 80; done; touch done\n",
                     modes, built_path ("tests/workloads/whole-stacks")));
  collector_set_record_options (collector, &options);
  assert_succeeds (collector_start (collector, &error));
  wait_until (has_kernel_learned_rules (collector));
  write_file ("go", "");
  wait_until (g_file_test ("done", G_FILE_TEST_EXISTS));
  assert_succeeds (collector_stop (collector, &error));

  g_autoptr (Recording) recording = collector_get_recording (collector);

  return folded_of (recording, NULL);
}

/* The first process may never have been sampled in the vDSO, or at some entry of a PLT. */
#define WORK_OF(mode) "^" mode ";(?!.*(read_ns|@plt)).*work_in_libc"
#define UNDER_MAIN(frames) "^[^;]*;_start;.*;main;" frames "work_in_libc[; ]"

START_TEST (what_no_copy_can_hold_is_whole_in_each_later_process)
{
  kernel_programs_free (require_kernel_programs ());

  const char *folded = record_later_processes ("deep large signal-stack untouched");

  /* 4,000 frames of 8 characters. PCRE would make as many copies of a group. */
  assert_all (folded, WORK_OF ("deep"), UNDER_MAIN ("(run_deep;)?(?=[descn;]{32000}work)(descend;)++"));
  assert_all (folded, WORK_OF ("large"), UNDER_MAIN ("(run_large;)?(descend_far;){32}"));
  assert_all (folded, WORK_OF ("signal-stack"), UNDER_MAIN ("run_signal_stack;" ANY "handle_signal;"));
  assert_all (folded, WORK_OF ("untouched"),
              "^untouched;[^;]*(clone|libc\\.so)[^;]*;" ANY "hold_buffer;work_in_libc");
}
END_TEST

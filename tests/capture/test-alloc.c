/* `record -e alloc`: the bytes and the stacks of programs whose allocations are known. */
#include "tests/support/allocations.h"

enum
{
  UNIT = 64 << 10,
};

static void
assert_all_whole (Recording *recording)
{
  ck_assert_pstr_eq (strstr (folded_of (recording, "alloc"), "[truncated]"), NULL);
  ck_assert_uint_eq (recording_get_n_losses (recording), 0);
}

static uint64_t
highest_heap_size (const Recording *recording)
{
  double highest_mib = 0;

  for (size_t i = 0; i < recording_get_n_counter_values (recording); i++)
    {
      const CounterValue *value = recording_get_counter_value (recording, i);

      if (g_str_equal (recording_get_counter (recording, value->counter)->name, "Heap (MiB)"))
        highest_mib = MAX (highest_mib, value->value);
    }
  return (uint64_t) (highest_mib * (1 << 20));
}

START_TEST (bytes_allocated_leaked_and_at_the_peak_are_exact)
{
  g_autoptr (Recording) recording = record_events ("leak", "allocations family");

  assert_family (recording);
  ck_assert_uint_eq (self_weight_of (recording, "alloc-calls", "churn"), 1000);
  ck_assert_uint_eq (self_weight_of (recording, "peak", "spike"), 1500000);
  ck_assert_uint_eq (self_weight_of (recording, "peak", "use_aligned"), 4333);
  ck_assert_uint_eq (self_weight_of (recording, "peak", "churn") + self_weight_of (recording, "peak", "keep"),
                     0);
  ck_assert_uint_eq (highest_heap_size (recording), 1507333);
  assert_contains (folded_of (recording, "alloc"), "allocations;_start;");
  assert_contains (folded_of (recording, "alloc"), ";main;play_family;spike ");
  ck_assert_str_eq (recording_get_process (recording, 0).command_line, "allocations family");
  ck_assert_uint_eq (recording_get_n_notes (recording), 0);
  assert_all_whole (recording);
}
END_TEST

START_TEST (mappings_count_through_partial_unmaps_and_remaps)
{
  g_autoptr (Recording) recording = record_events ("alloc", "allocations mappings");

  assert_bytes (recording, "map_[i]", 13 * UNIT, 7 * UNIT);
  assert_contains (folded_of (recording, "leak"), textf (";punch;map_[i] %d\n", 6 * UNIT));
  assert_bytes (recording, "stretch", 20 * UNIT, 20 * UNIT);
  assert_bytes (recording, "play_mappings", 0, 0);
}
END_TEST

START_TEST (blocks_freed_by_other_threads_are_no_leaks)
{
  g_autoptr (Recording) recording = record_events ("alloc", "allocations threads");

  assert_bytes (recording, "hand_over", 4 * 20000 * 48, 0);
  assert_bytes (recording, "keep", 4000, 4000);
  ck_assert_uint_eq (recording_get_n_threads (recording), 5);
  assert_all_whole (recording);
}
END_TEST

START_TEST (each_process_has_its_own_heap_with_an_engine_or_without)
{
  static const char *const events[] = { "alloc", "cpu,alloc" };

  require_private_mounts ();
  for (size_t i = 0; i < G_N_ELEMENTS (events); i++)
    {
      g_autoptr (Recording) recording = record_events (events[i], "allocations processes");

      assert_bytes (recording, "keep", 4100, 4100);
      assert_bytes (recording, "in_child", 40, 40);
      assert_bytes (recording, "play_after_exec", 6, 6);
      assert_contains (folded_of (recording, "leak"), "exe;_start;");

      /* The child of vfork() allocates nothing before its exec, but a timer may find it there. */
      ck_assert_uint_ge (recording_get_n_processes (recording), 5);
      ck_assert_uint_le (recording_get_n_processes (recording), strstr (events[i], "cpu") != NULL ? 6 : 5);
      for (ProcessId id = 1; id < recording_get_n_processes (recording); id++)
        ck_assert (recording_get_process (recording, id).pid == recording_get_process (recording, 0).pid ||
                   recording_get_process (recording, id).parent_pid ==
                       recording_get_process (recording, 0).pid);
    }
}
END_TEST

START_TEST (processes_in_other_pid_namespaces_stay_apart)
{
  g_autoptr (Recording) recording = NULL;

  require_root ();
  recording = record_events (
      "alloc", "sh -c 'unshare -pf allocations threads & unshare -pf allocations threads; wait'");
  assert_bytes (recording, "hand_over", 2 * 4 * 20000 * 48, 0);
  assert_bytes (recording, "keep", 8000, 8000);
}
END_TEST

START_TEST (a_library_in_the_place_of_an_unloaded_one_has_its_own_names_and_rules)
{
  g_autoptr (Recording) recording = NULL;

  /* The two libraries call malloc() from the same address, but with stack frames of different sizes. */
  write_file ("plugin.c", "#include <stdlib.h>\n"
                          "void *volatile kept;\n"
                          "void NAME (void) { char room[SIZE]; kept = room; kept = malloc (SIZE); }\n"
                          "void enter (void) { NAME (); kept = 0; }\n");
  shell_output ("cc -O1 -fPIC -shared plugin.c -DNAME=one -DSIZE=256 -o one.so && "
                "cc -O1 -fPIC -shared plugin.c -DNAME=two -DSIZE=512 -o two.so");
  recording = record_events ("alloc", "allocations plugins ./one.so ./two.so ./one.so");
  ck_assert_str_eq (shell_output ("sort -u out | wc -l"), "1");
  assert_contains (folded_of (recording, "leak"), ";main;play_plugins;enter;one 512\n");
  assert_contains (folded_of (recording, "leak"), ";main;play_plugins;enter;two 512\n");
}
END_TEST

START_TEST (a_signal_handler_may_interrupt_the_library)
{
  g_autoptr (Recording) recording = record_events ("alloc", "allocations signals");
  char *rest;
  const uint64_t n_signals = g_ascii_strtoull (shell_output ("cat out"), &rest, 10);

  assert_bytes (recording, "map_[i]", n_signals * UNIT, 0);
  assert_bytes (recording, "churn", g_ascii_strtoull (rest, NULL, 10) * 100, 0);
  assert_all_whole (recording);
}
END_TEST

static size_t
count_in (const char *text, const char *part)
{
  g_auto (GStrv) pieces = g_strsplit (text, part, -1);

  return g_strv_length (pieces) - 1;
}

START_TEST (deep_and_odd_stacks_are_whole_up_to_the_limit)
{
  g_autoptr (Recording) deep = record_events ("alloc", "allocations deep 3000");
  g_autoptr (Recording) too_deep = record_events ("alloc", "allocations deep 20000");
  g_autoptr (Recording) odd = record_events ("alloc", "allocations odd-frames");

  ck_assert_uint_eq (count_in (folded_of (deep, "alloc"), ";descend"), 3000);
  assert_all_whole (deep);
  ck_assert_uint_eq (count_in (folded_of (too_deep, "alloc"), ";descend"), 16383);
  assert_contains (folded_of (too_deep, "alloc"), "allocations;[truncated];descend;");
  assert_contains (folded_of (odd, "alloc"), ";main;play_odd_frames;realign;keep 50\n");
  assert_contains (folded_of (odd, "alloc"), ";in_coroutine;keep 9\n");
}
END_TEST

START_TEST (a_wild_frame_pointer_ends_the_stack_and_not_the_program)
{
#ifdef __x86_64__
  g_autoptr (Recording) recording = NULL;

  write_file ("wild.c", "void wild (void);\n"
                        "__asm__ (\".type wild, @function; wild: push %rbp; lea 0x100000(%rsp), %rbp;\"\n"
                        "  \"mov $5, %edi; call malloc@PLT; pop %rbp; ret; .size wild, .-wild\");\n"
                        "int main (void) { wild (); return 0; }\n");
  shell_output ("cc wild.c -o wild");
  recording = record_events ("alloc", "./wild");
  ck_assert_str_eq (folded_of (recording, "alloc"), "wild;[truncated];wild 5\n");
#else
  skip_test ("it is written in x86-64 assembly");
#endif
}
END_TEST

START_TEST (new_counts_for_the_function_that_used_it)
{
  g_autoptr (Recording) recording = NULL;

  require_program ("c++");
  write_file ("new.cc",
              "#include <new>\n"
              "struct alignas (256) Wide { char bytes[512]; };\n"
              "void *volatile kept;\n"
              "extern \"C\" void make () {\n"
              "  kept = new int; kept = new (std::nothrow) char[30]; kept = new Wide;\n"
              "  char *volatile brief = new char[1000]; delete[] brief;\n"
              "  try { kept = new char[1UL << (sizeof (long) * 8 - 2)]; } catch (std::bad_alloc &) {}\n"
              "}\n"
              "int main () { make (); }\n");
  shell_output ("c++ -std=c++17 new.cc -o new");
  recording = record_events ("alloc", "./new");
  assert_bytes (recording, "make", 1546, 546);
  assert_all_whole (recording);
}
END_TEST

START_TEST (a_ring_has_no_leaks_and_says_so)
{
  g_autoptr (Recording) recording = record_events ("alloc --ring 4M", "allocations family");

  ck_assert_uint_eq (self_weight_of (recording, "alloc", "spike"), 1500000);
  ck_assert_uint_eq (recording_find_kind (recording, "leak"), ID_NONE);
  ck_assert (has_note (recording, "no leak and no peak"));
}
END_TEST

static Collector *
start_steps (void)
{
  shell_output ("mkfifo go done");
  return collect_command ("alloc", (const char *[]){ "allocations", "steps", NULL });
}

static void
take_step (void)
{
  shell_output (": > go; : < done");
}

START_TEST (a_pause_makes_no_leaks)
{
  g_autoptr (Collector) collector = start_steps ();
  g_autoptr (Recording) recording = collector_get_recording (collector);

  take_step ();
  wait_for_samples (collector, 1);
  ck_assert (collector_set_tracing (collector, false, NULL));
  take_step ();
  ck_assert (collector_set_tracing (collector, true, NULL));
  take_step ();
  ck_assert (collector_stop (collector, NULL));
  assert_bytes (recording, "keep", 1010, 1000);
}
END_TEST

START_TEST (a_reset_forgets_earlier_blocks)
{
  g_autoptr (Collector) collector = start_steps ();
  g_autoptr (Recording) recording = NULL;

  take_step ();
  take_step ();
  reset_and_wait (collector);
  recording = collector_get_recording (collector);
  take_step ();
  ck_assert (collector_stop (collector, NULL));
  assert_bytes (recording, "keep", 1000, 1000);
  ck_assert_uint_eq (self_weight_of (recording, "peak", "keep"), 1000);
  assert_contains (folded_of (recording, "leak"), ";main;play_steps;keep ");
}
END_TEST

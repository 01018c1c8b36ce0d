/* `record -e alloc` on programs whose allocations are known. */
#include "tests/support/traced.h"

#include <signal.h>

enum
{
  UNIT = 64 << 10,
};

static Recording *
record (const char *events, const char *command)
{
  shell_output ("stashprof-cli record -e %s -o p -- %s >out", events, command);
  return recording_from_file ("p", NULL);
}

/* Over all functions of that name. */
static uint64_t
self_of (Recording *recording, const char *kind, const char *function)
{
  g_auto (GStrv) lines = g_strsplit (folded_of (recording, kind), "\n", -1);
  const char *ending = textf (";%s ", function);
  uint64_t sum = 0;

  for (char **line = lines; *line != NULL; line++)
    {
      const char *found = g_strrstr (*line, ending);

      sum += found != NULL ? g_ascii_strtoull (found + strlen (ending), NULL, 10) : 0;
    }
  return sum;
}

#define assert_bytes(recording, function, allocated, leaked)                                                 \
  do                                                                                                         \
    {                                                                                                        \
      ck_assert_uint_eq (self_of (recording, "alloc", function), allocated);                                 \
      ck_assert_uint_eq (self_of (recording, "leak", function), leaked);                                     \
    }                                                                                                        \
  while (0)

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

static void
assert_family (Recording *recording)
{
  assert_bytes (recording, "churn", 100000, 0);
  assert_bytes (recording, "use_calloc", 3000, 3000);
  assert_bytes (recording, "use_aligned", 54333, 4333);
  assert_bytes (recording, "spike", 1500000, 0);
  assert_bytes (recording, "grow", 3210, 3000);
  assert_bytes (recording, "keep", 77, 77);
}

START_TEST (bytes_allocated_leaked_and_at_the_peak_are_exact)
{
  g_autoptr (Recording) recording = record ("leak", "allocations family");

  assert_family (recording);
  ck_assert_uint_eq (self_of (recording, "alloc-calls", "churn"), 1000);
  ck_assert_uint_eq (self_of (recording, "peak", "spike"), 1500000);
  ck_assert_uint_eq (self_of (recording, "peak", "use_aligned"), 4333);
  ck_assert_uint_eq (self_of (recording, "peak", "churn") + self_of (recording, "peak", "keep"), 0);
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
  g_autoptr (Recording) recording = record ("alloc", "allocations mappings");

  assert_bytes (recording, "map_[i]", 13 * UNIT, 7 * UNIT);
  assert_contains (folded_of (recording, "leak"), textf (";punch;map_[i] %d\n", 6 * UNIT));
  assert_bytes (recording, "stretch", 20 * UNIT, 20 * UNIT);
  assert_bytes (recording, "play_mappings", 0, 0);
}
END_TEST

START_TEST (blocks_freed_by_other_threads_are_no_leaks)
{
  g_autoptr (Recording) recording = record ("alloc", "allocations threads");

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
      g_autoptr (Recording) recording = record (events[i], "allocations processes");

      assert_bytes (recording, "keep", 4100, 4100);
      assert_bytes (recording, "in_child", 40, 40);
      assert_bytes (recording, "play_after_exec", 6, 6);
      assert_contains (folded_of (recording, "leak"), "exe;_start;");
      ck_assert_uint_eq (recording_get_n_processes (recording), 5);
      for (ProcessId id = 1; id < 5; id++)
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
  recording =
      record ("alloc", "sh -c 'unshare -pf allocations threads & unshare -pf allocations threads; wait'");
  assert_bytes (recording, "hand_over", 2 * 4 * 20000 * 48, 0);
  assert_bytes (recording, "keep", 8000, 8000);
}
END_TEST

START_TEST (a_library_in_the_place_of_an_unloaded_one_has_its_own_names_and_rules)
{
  g_autoptr (Recording) recording = NULL;

  /* The two differ in their frames' sizes, and call from the same addresses. */
  write_file ("plugin.c", "#include <stdlib.h>\n"
                          "void *volatile kept;\n"
                          "void NAME (void) { char room[SIZE]; kept = room; kept = malloc (SIZE); }\n"
                          "void enter (void) { NAME (); kept = 0; }\n");
  shell_output ("cc -O1 -fPIC -shared plugin.c -DNAME=one -DSIZE=256 -o one.so && "
                "cc -O1 -fPIC -shared plugin.c -DNAME=two -DSIZE=512 -o two.so");
  recording = record ("alloc", "allocations plugins ./one.so ./two.so ./one.so");
  ck_assert_str_eq (shell_output ("sort -u out | wc -l"), "1");
  assert_contains (folded_of (recording, "leak"), ";main;play_plugins;enter;one 512\n");
  assert_contains (folded_of (recording, "leak"), ";main;play_plugins;enter;two 512\n");
}
END_TEST

START_TEST (a_signal_handler_may_interrupt_the_library)
{
  g_autoptr (Recording) recording = record ("alloc", "allocations signals");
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
  g_autoptr (Recording) deep = record ("alloc", "allocations deep 3000");
  g_autoptr (Recording) too_deep = record ("alloc", "allocations deep 20000");
  g_autoptr (Recording) odd = record ("alloc", "allocations odd-frames");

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
  recording = record ("alloc", "./wild");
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
  recording = record ("alloc", "./new");
  assert_bytes (recording, "make", 1546, 546);
  assert_all_whole (recording);
}
END_TEST

START_TEST (another_allocator_is_not_counted_twice)
{
  g_autoptr (Recording) recording = NULL;

  write_file ("bump.c",
              "#include <sys/mman.h>\n"
              "void *malloc (size_t size) { return mmap (0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0); }\n"
              "void free (void *block) { munmap (block, 1); }\n");
  shell_output ("cc -fPIC -shared bump.c -o bump.so");
  recording = record ("alloc", "sh -c 'LD_PRELOAD=$LD_PRELOAD:./bump.so allocations churn 10'");
  assert_bytes (recording, "churn", 1000, 0);
  ck_assert_pstr_eq (strstr (folded_of (recording, "alloc"), ";churn;"), NULL);
}
END_TEST

static const struct
{
  const char *macro;
  const char *library;
} allocators[] = { { "JEMALLOC", "jemalloc" },
                   { "TCMALLOC", "tcmalloc_minimal" },
                   { "MIMALLOC", "mimalloc" } };

/* The path of the shared library. */
static const char *
require_allocator (const char *library)
{
  const char *path = shell_output ("cc -print-file-name=lib%s.so", library);

  require_program ("c++");
  if (path[0] != '/')
    skip_test ("lib%s is not installed", library);
  return path;
}

/* The libraries themselves keep less than 1 MiB, and any arena is larger. */
static void
assert_operators (Recording *recording)
{
  assert_bytes (recording, "use_operators", 12000, 0);
  assert_bytes (recording, "use_large_block", 100 << 20, 0);
  assert_bytes (recording, "keep_after_failures", 700, 700);
  ck_assert_uint_lt (weight_of_kind (recording, "alloc"), 101 << 20);
  ck_assert_uint_lt (weight_of_kind (recording, "leak"), 1 << 20);
}

START_TEST (a_linked_allocator_is_seen_through_all_its_functions)
{
  static const char *const bindings[] = { "", "LD_BIND_NOW=1" };

  for (size_t i = 0; i < G_N_ELEMENTS (allocators); i++)
    {
      shell_output ("c++ -std=c++17 -fsized-deallocation -D%s %s %s -Wl,-z,lazy -o linked",
                    allocators[i].macro, source_path ("tests/workloads/allocators.cc"),
                    require_allocator (allocators[i].library));
      for (size_t j = 0; j < G_N_ELEMENTS (bindings); j++)
        {
          g_autoptr (Recording) recording = record ("alloc", textf ("env %s ./linked", bindings[j]));

          assert_operators (recording);
          assert_bytes (recording, "use_own_api", 10000, 0);
          assert_bytes (recording, "keep_own", 500, 500);
          ck_assert_pstr_eq (strstr (folded_of (recording, "leak"), ";use_own_api;"), NULL);
        }
    }
}
END_TEST

START_TEST (a_preloaded_allocator_is_seen_by_a_program_with_read_only_bindings)
{
  require_program ("c++");
  shell_output ("c++ -std=c++17 -fsized-deallocation -DNO_BAD_ALLOC %s -fno-plt -Wl,-z,now,-z,relro -o plain",
                source_path ("tests/workloads/allocators.cc"));
  for (size_t i = 0; i < G_N_ELEMENTS (allocators); i++)
    {
      g_autoptr (Recording) recording = record ("alloc", textf ("sh -c 'LD_PRELOAD=$LD_PRELOAD:%s ./plain'",
                                                                require_allocator (allocators[i].library)));

      assert_operators (recording);
    }
}
END_TEST

START_TEST (a_program_finds_no_allocator_that_it_lacks)
{
  write_file ("probe.c",
              "#include <dlfcn.h>\n"
              "extern void sdallocx (void) __attribute__ ((weak));\n"
              "int main (void) { return sdallocx || dlsym (0, \"mi_free\") || dlsym (0, \"_ZdlPv\"); }\n");
  shell_output ("cc probe.c -o probe -ldl && stashprof-cli record -e alloc -o p -- ./probe");
}
END_TEST

/* Its blocks are pages of their own, and its symbols have the older kind of hash table. */
static void
build_page_allocator (void)
{
  write_file ("pages.c", "#include <sys/mman.h>\n"
                         "#define MAP(size) mmap (0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0)\n"
                         "__attribute__ ((constructor)) static void make_arena (void) { MAP (1 << 20); }\n"
                         "void *malloc (size_t size) { return MAP (size); }\n"
                         "void *calloc (size_t count, size_t size) { return MAP (count * size); }\n"
                         "void *aligned_alloc (size_t alignment, size_t size) { return MAP (size); }\n"
                         "void free (void *block) {}\n"
                         "void free_sized (void *block, size_t size) {}\n"
                         "void free_aligned_sized (void *block, size_t alignment, size_t size) {}\n");
  shell_output ("cc -fPIC -shared pages.c -Wl,--hash-style=sysv -o pages.so");
}

START_TEST (sized_frees_count_and_an_arena_made_at_the_start_does_not)
{
  g_autoptr (Recording) recording = NULL;

  build_page_allocator ();
  write_file ("sized.c", "#include <stdlib.h>\n"
                         "void free_sized (void *, size_t), free_aligned_sized (void *, size_t, size_t);\n"
                         "int main (void) { free_sized (malloc (10), 10); free_aligned_sized (aligned_alloc "
                         "(64, 64), 64, 64); }\n");
  shell_output ("cc -fno-builtin sized.c ./pages.so -o sized");
  recording = record ("alloc", "./sized");
  assert_bytes (recording, "main", 74, 0);
  ck_assert_uint_eq (weight_of_kind (recording, "alloc"), 74);
}
END_TEST

static void
build_deep_plugin (void)
{
  write_file ("deep.c", "#include <stdlib.h>\n"
                        "#include <sys/mman.h>\n"
                        "void *volatile kept;\n"
                        "__attribute__ ((constructor)) void at_load (void) { kept = calloc (3, 10); }\n"
                        "void consume (void *block) { free (block); }\n"
                        "void *hoard (void) {\n"
                        "  munmap (mmap (0, 1 << 16, 3, MAP_PRIVATE | MAP_ANON, -1, 0), 1 << 16);\n"
                        "  return kept = realloc (malloc (100), 5000);\n"
                        "}\n");
  write_file ("host.c", "#include <dlfcn.h>\n"
                        "#include <stdlib.h>\n"
                        "int main (void) {\n"
                        "  void *plugin = dlopen (\"deep.so\", RTLD_LAZY | RTLD_DEEPBIND);\n"
                        "  void *(*hoard) (void) = dlsym (plugin, \"hoard\");\n"
                        "  void (*consume) (void *) = dlsym (plugin, \"consume\");\n"
                        "  hoard ();\n"
                        "  if (!getenv (\"TWO_HEAPS\")) consume (malloc (7000));\n"
                        "}\n");
  shell_output ("mkdir lib && cc -fno-builtin -fPIC -shared deep.c -o lib/deep.so && "
                "cc -D_GNU_SOURCE -fno-builtin host.c -ldl -Wl,-rpath,'$ORIGIN/lib' -o host");
}

START_TEST (a_deeply_bound_plugin_allocates_and_frees_like_any_other)
{
  g_autoptr (Recording) recording = NULL;

  build_deep_plugin ();
  recording = record ("alloc", "./host");
  assert_bytes (recording, "main", 7000, 0);
  assert_bytes (recording, "at_load", 30, 30);
  assert_bytes (recording, "hoard", 5100 + (1 << 16), 5000);
}
END_TEST

/* The other allocator lacks realloc(), and the C library's would crash on a block of its. */
START_TEST (a_deeply_bound_plugin_keeps_the_c_library_beside_another_allocator)
{
  g_autoptr (Recording) recording = NULL;

  build_deep_plugin ();
  build_page_allocator ();
  recording = record ("alloc", "sh -c 'LD_PRELOAD=$LD_PRELOAD:./pages.so TWO_HEAPS=1 ./host'");
  assert_bytes (recording, "at_load", 30, 30);
  assert_bytes (recording, "hoard", 5100 + (1 << 16), 5000);
}
END_TEST

START_TEST (a_program_with_address_sanitizer_runs)
{
  g_autoptr (Recording) recording = NULL;

  /* The loader keeps a block for the handle, which only its own memory points to. */
  write_file ("main.c", "#include <dlfcn.h>\n#include <stdlib.h>\n"
                        "int main (void) { void *volatile p = malloc (5); free (p);\n"
                        "  return dlopen (\"libc.so.6\", RTLD_NOW) == NULL; }\n");
  shell_output ("gcc -fsanitize=address main.c -o main -ldl");
  recording = record ("alloc", "./main");
  assert_bytes (recording, "main", 5, 0);
}
END_TEST

START_TEST (a_crash_keeps_what_was_written)
{
  g_autoptr (Recording) recording = NULL;

  ck_assert_int_eq (run_shell ("stashprof-cli record -e alloc -o p -- allocations crash").status,
                    128 + SIGKILL);
  recording = recording_from_file ("p", NULL);
  assert_bytes (recording, "churn", 100000, 0);
  assert_bytes (recording, "keep", 77, 77);
}
END_TEST

START_TEST (allocations_wait_for_room_and_are_summed)
{
  const GPid pid = start_stalled ("stashprof-cli record -e alloc -o p", "exec allocations churn 500000");
  g_autoptr (Recording) recording = NULL;

  /* The workload sleeps only when the buffer is full. */
  wait_for_shell (textf ("pgrep -P %d -x --runstates S allocations", pid));
  ck_assert_int_eq (signal_and_wait (pid, SIGCONT), 0);
  recording = recording_from_file ("p", NULL);
  assert_bytes (recording, "churn", 50000000, 0);
  ck_assert_uint_eq (self_of (recording, "alloc-calls", "churn"), 500000);
  ck_assert_uint_lt (samples_get_length (samples_of_kind (recording, "alloc")), 5000);
}
END_TEST

START_TEST (the_program_outlives_its_recorder)
{
  ck_assert_str_eq (
      shell_output ("stashprof-cli record -e alloc -o p -- allocations kill-recorder 500000 | cat"), "done");
}
END_TEST

START_TEST (scribbling_cannot_harm_the_recorder)
{
  for (int seed = 1; seed <= 255; seed += 127)
    {
      g_autoptr (Recording) recording = record ("alloc", textf ("allocations scribble %d", seed));

      ck_assert (has_note (recording, "overwrote the buffer") || has_note (recording, "went on without it"));
    }
}
END_TEST

START_TEST (programs_that_cannot_load_the_library_are_explained)
{
  Outcome outcome;

  require_root ();
  write_file ("main.c", "int main (void) { return 0; }\n");
  shell_output (
      "cc -static main.c -o static && cc main.c -o setuid && chown 12345 setuid && chmod u+s setuid");
  outcome = run_shell ("stashprof-cli record -e alloc -- ./static");
  assert_contains (outcome.err, "No allocations of ./static were recorded: it is statically linked");

  outcome = run_shell ("stashprof-cli record -e alloc -- sh -c './static; ./setuid; env -i /bin/true'");
  assert_contains (outcome.err, "/static were recorded: it is statically linked");
  assert_contains (outcome.err, "/setuid were recorded: it is setuid");
  assert_contains (outcome.err, "/bin/true were recorded: it was started without");

  outcome =
      run_shell ("echo '#!./static' >script; chmod +x script; stashprof-cli record -e alloc -- ./script");
  assert_contains (outcome.err, "did not load Stashprof's library");

  outcome = run_shell ("stashprof-cli record -e alloc -p $$");
  ck_assert_int_eq (outcome.status, 2);
  assert_contains (outcome.err, "alloc needs a command");
}
END_TEST

START_TEST (a_static_child_is_explained_however_it_is_started)
{
  static const char *const calls[] = {
    "execl (\"sub/static\", \"s\", \"1\", NULL)",
    "execlp (\"static\", \"s\", \"1\", NULL)",
    "execle (\"sub/static\", \"s\", \"1\", NULL, environ)",
    "execvp (\"static\", arguments)",
    "execvpe (\"static\", arguments, environ)",
  };

  write_file ("static.c",
              "#include <stdlib.h>\n"
              "int main (int n, char **v) { return n != 2 || *v[1] != '1' || !getenv (\"PATH\"); }\n");
  shell_output ("mkdir sub && cc -static static.c -o sub/static");
  for (size_t i = 0; i < G_N_ELEMENTS (calls); i++)
    {
      g_autoptr (Recording) recording = NULL;

      write_file ("parent.c", textf ("#include <unistd.h>\n"
                                     "char *arguments[] = { \"s\", \"1\", NULL };\n"
                                     "int main (void) { return %s; }\n",
                                     calls[i]));
      shell_output ("cc -D_GNU_SOURCE parent.c -o parent");
      recording = record ("alloc", "env PATH=/missing::sub ./parent");
      ck_assert_msg (has_note (recording, "/sub/static were recorded: it is static"), "%s", calls[i]);
    }
}
END_TEST

START_TEST (a_program_that_the_loader_is_told_to_run_has_its_names)
{
  g_autoptr (Recording) recording =
      record ("alloc", textf ("$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*' | tail -n 1) %s family",
                              built_path ("tests/workloads/allocations")));

  assert_family (recording);
}
END_TEST

START_TEST (a_long_command_line_is_cut)
{
  g_autoptr (Recording) recording = record ("alloc", "allocations churn 1 '' $(seq 1000)");
  const char *line = recording_get_process (recording, 0).command_line;

  ck_assert (g_str_has_prefix (line, "allocations churn 1  1 2 3 "));
  ck_assert_uint_eq (strlen (line), 1023);
}
END_TEST

START_TEST (a_ring_has_no_leaks_and_says_so)
{
  g_autoptr (Recording) recording = record ("alloc --ring 4M", "allocations family");

  ck_assert_uint_eq (self_of (recording, "alloc", "spike"), 1500000);
  ck_assert_uint_eq (recording_find_kind (recording, "leak"), ID_NONE);
  ck_assert (has_note (recording, "no leak and no peak"));
}
END_TEST

START_TEST (a_command_that_runs_as_the_user_of_sudo_reaches_the_buffer)
{
  g_autoptr (Recording) recording = NULL;

  require_root ();
  shell_output ("mkdir -p preload/.libs && cp %s %s . && cp %s preload/.libs && chmod -R a+rwX . && "
                "SUDO_UID=65534 SUDO_GID=65534 ./stashprof-cli record -e alloc -o p -- "
                "sh -c 'test $(id -u) = 65534 && ./allocations family'",
                built_path ("stashprof-cli"), built_path ("tests/workloads/allocations"),
                built_path ("preload/.libs/libstashprof-preload.so"));
  recording = recording_from_file ("p", NULL);
  assert_family (recording);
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
  ck_assert_uint_eq (self_of (recording, "peak", "keep"), 1000);
  assert_contains (folded_of (recording, "leak"), ";main;play_steps;keep ");
}
END_TEST

TEST_MAIN (bytes_allocated_leaked_and_at_the_peak_are_exact,
           mappings_count_through_partial_unmaps_and_remaps,
           blocks_freed_by_other_threads_are_no_leaks,
           each_process_has_its_own_heap_with_an_engine_or_without,
           processes_in_other_pid_namespaces_stay_apart,
           a_library_in_the_place_of_an_unloaded_one_has_its_own_names_and_rules,
           a_signal_handler_may_interrupt_the_library,
           deep_and_odd_stacks_are_whole_up_to_the_limit,
           a_wild_frame_pointer_ends_the_stack_and_not_the_program,
           new_counts_for_the_function_that_used_it,
           another_allocator_is_not_counted_twice,
           a_linked_allocator_is_seen_through_all_its_functions,
           a_preloaded_allocator_is_seen_by_a_program_with_read_only_bindings,
           a_program_finds_no_allocator_that_it_lacks,
           sized_frees_count_and_an_arena_made_at_the_start_does_not,
           a_deeply_bound_plugin_allocates_and_frees_like_any_other,
           a_deeply_bound_plugin_keeps_the_c_library_beside_another_allocator,
           a_program_with_address_sanitizer_runs,
           a_crash_keeps_what_was_written,
           allocations_wait_for_room_and_are_summed,
           the_program_outlives_its_recorder,
           scribbling_cannot_harm_the_recorder,
           programs_that_cannot_load_the_library_are_explained,
           a_static_child_is_explained_however_it_is_started,
           a_program_that_the_loader_is_told_to_run_has_its_names,
           a_long_command_line_is_cut,
           a_ring_has_no_leaks_and_says_so,
           a_command_that_runs_as_the_user_of_sudo_reaches_the_buffer,
           a_pause_makes_no_leaks,
           a_reset_forgets_earlier_blocks)

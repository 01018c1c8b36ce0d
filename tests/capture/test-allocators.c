/* `record -e alloc` on programs that bring their own allocator, or bypass the preloaded one. */
#include "tests/support/allocations.h"

START_TEST (another_allocator_is_not_counted_twice)
{
  g_autoptr (Recording) recording = NULL;

  write_file ("bump.c",
              "#include <sys/mman.h>\n"
              "void *malloc (size_t size) { return mmap (0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0); }\n"
              "void free (void *block) { munmap (block, 1); }\n");
  shell_output ("cc -fPIC -shared bump.c -o bump.so");
  recording = record_events ("alloc", "sh -c 'LD_PRELOAD=$LD_PRELOAD:./bump.so allocations churn 10'");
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
          g_autoptr (Recording) recording = record_events ("alloc", textf ("env %s ./linked", bindings[j]));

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
      g_autoptr (Recording) recording =
          record_events ("alloc", textf ("sh -c 'LD_PRELOAD=$LD_PRELOAD:%s ./plain'",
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

/* An allocator that maps new pages for each block. It has a SysV symbol hash table, not a GNU one. */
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
  recording = record_events ("alloc", "./sized");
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
  recording = record_events ("alloc", "./host");
  assert_bytes (recording, "main", 7000, 0);
  assert_bytes (recording, "at_load", 30, 30);
  assert_bytes (recording, "hoard", 5100 + (1 << 16), 5000);
}
END_TEST

/* The other allocator lacks realloc(), and the C library's realloc() would crash on one of its blocks. */
START_TEST (a_deeply_bound_plugin_keeps_the_c_library_beside_another_allocator)
{
  g_autoptr (Recording) recording = NULL;

  build_deep_plugin ();
  build_page_allocator ();
  recording = record_events ("alloc", "sh -c 'LD_PRELOAD=$LD_PRELOAD:./pages.so TWO_HEAPS=1 ./host'");
  assert_bytes (recording, "at_load", 30, 30);
  assert_bytes (recording, "hoard", 5100 + (1 << 16), 5000);
}
END_TEST

START_TEST (a_program_with_address_sanitizer_runs)
{
  g_autoptr (Recording) recording = NULL;

  /* dlopen() allocates a block that only the loader's memory points to. LeakSanitizer must still find it. */
  write_file ("main.c", "#include <dlfcn.h>\n#include <stdlib.h>\n"
                        "int main (void) { void *volatile p = malloc (5); free (p);\n"
                        "  return dlopen (\"libc.so.6\", RTLD_NOW) == NULL; }\n");
  shell_output ("gcc -fsanitize=address main.c -o main -ldl");
  recording = record_events ("alloc", "./main");
  assert_bytes (recording, "main", 5, 0);
}
END_TEST

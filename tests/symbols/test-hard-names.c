/* Names in recordings of real processes that do what tests/data/names/hard-cases.c lists. */
#include "tests/support/names.h"

#define RECORD "stashprof-cli record --engine perf -o out.stashprof "
#define NO_ID "-Wl,--build-id=none"

static const char *const build_id_options[] = { "", NO_ID };

/* Builds the program or library `name`, which spends its time in NAME_work(). */
static void
build (const char *name, const char *options)
{
  shell_output ("gcc -O0 -pthread -DWORK=%s_work %s -o %s %s", name, options, name,
                source_path ("tests/data/names/hard-cases.c"));
}

static const char *
read_stacks (void)
{
  return shell_output ("stashprof-cli convert out.stashprof --to folded -o - | tee out.folded");
}

static const char *
record (const char *command)
{
  require_root ();
  shell_output (RECORD "-- %s", command);
  return read_stacks ();
}

/* Records a target whose names can be read only while it runs. The target is told to stop once `name` is in
 * the output file, unless it has ended already. `prefix` is shell code that runs before the profiler. */
static const char *
record_until (const char *prefix, const char *target, const char *name)
{
  require_root ();
  shell_output (
      "rm -f stop ended out.stashprof; { %s" RECORD "%s; touch ended; } &"
      "until test -e ended || stashprof-cli report out.stashprof 2>&1 | grep -qF '%s'; do sleep 0.1; done;"
      "touch stop; wait",
      prefix, target, name);
  return read_stacks ();
}

/* The samples in the stacks last read that match an extended regular expression. */
static int64_t
count (const char *pattern)
{
  return g_ascii_strtoll (shell_output ("awk '/%s/ { n += $NF } END { print n + 0 }' out.folded", pattern),
                          NULL, 10);
}

START_TEST (a_process_of_five_milliseconds_is_named)
{
  build ("brief", "");
  record ("sh -c 'for i in $(seq 20); do ./brief brief; done'");
  ck_assert_int_ge (count ("^brief;.*;main;burn;brief_work"), 40);
  ck_assert_int_eq (count ("^brief;.*[[](unknown|anonymous)]"), 0);
}
END_TEST

START_TEST (a_library_at_the_address_of_a_closed_one_has_its_own_names)
{
  build ("host", "");
  build ("one", "-shared -fPIC");
  build ("two", "-shared -fPIC");

  const char *stacks = record ("./host reload ./one one_work ./two two_work");

  assert_contains (stacks, "before;burn;one_work");
  assert_contains (stacks, "after;burn;two_work");
  ck_assert_int_eq (count ("before;burn;two_work|after;burn;one_work"), 0);
}
END_TEST

START_TEST (a_mapping_over_part_of_another_renames_only_that_part)
{
  build ("host", "");
  build ("one", "-shared -fPIC");
  build ("two", "-shared -fPIC -Dnext_page=covered");

  const char *stacks =
      record (textf ("./host overlay one two %d", (int) extent_of_symbol ("one", "one_work").offset));

  assert_contains (stacks, "before;burn;one_work");
  assert_contains (stacks, "after;burn;two_work");
  assert_contains (stacks, "after;burn;next_page");
  ck_assert_int_eq (count ("before;burn;two_work|after;burn;one_work|covered"), 0);
}
END_TEST

START_TEST (a_program_deleted_or_rebuilt_while_it_runs_keeps_its_names)
{
  for (size_t i = 0; i < G_N_ELEMENTS (build_id_options); i++)
    {
      build ("old", build_id_options[i]);
      assert_contains (record_until ("", "-- ./old replace", "old_work"), "main;burn;old_work");

      build ("old", build_id_options[i]);
      build ("new", build_id_options[i]);
      assert_contains (record_until ("", "-- ./old replace new", "old_work"), "main;burn;old_work");
      ck_assert_int_eq (count ("new_work"), 0);
    }
}
END_TEST

START_TEST (a_program_rebuilt_between_two_runs_never_gets_the_later_names)
{
  for (size_t i = 0; i < G_N_ELEMENTS (build_id_options); i++)
    {
      build ("old", build_id_options[i]);
      build ("new", build_id_options[i]);
      record ("sh -c 'cp old app; ./app brief; cp new app; ./app'");
      ck_assert_int_gt (count ("after;burn;new_work"), 0);
      ck_assert_int_eq (count ("main;burn;new_work|after;burn;old_work"), 0);
    }
}
END_TEST

START_TEST (a_container_is_named_from_its_own_files)
{
  require_private_mounts ();
  shell_output ("mkdir lower layers app");
  for (size_t i = 0; i < G_N_ELEMENTS (build_id_options); i++)
    {
      build ("outside", build_id_options[i]);
      build ("inside", build_id_options[i]);
      shell_output ("mv outside app/run && mv inside lower/run");
      assert_contains (record_until ("",
                                     "-- unshare -mpf --mount-proc sh -c 'mount -t tmpfs none layers &&"
                                     "mount -t overlay -o lowerdir=lower:layers none app && app/run linger'",
                                     "inside_work"),
                       "main;burn;inside_work");
      ck_assert_int_eq (count ("outside_work"), 0);
    }
}
END_TEST

START_TEST (a_child_that_never_execs_has_its_parents_names)
{
  build ("parent", "");
  assert_contains (record ("./parent fork"), "main;after;burn;parent_work");
}
END_TEST

START_TEST (generated_code_has_the_name_of_its_time_in_a_forked_child_too)
{
  build ("jit", "");
  record_until ("", "-- sh -c 'echo $$ > pid; exec ./jit reuse-code'", "first");
  shell_output ("rm /tmp/perf-$(cat pid).map");
  read_stacks ();
  ck_assert_int_gt (count ("^jit;.*before;burn;first"), 0);
  ck_assert_int_gt (count ("^jit;.*after;burn;second"), 0);
  ck_assert_int_gt (count ("^child;.*after;burn;first"), 0);
  ck_assert_int_eq (count ("before;burn;second|^jit;.*after;burn;first|^child;.*second"), 0);
}
END_TEST

START_TEST (text_that_is_moved_to_anonymous_memory_keeps_its_names_and_callers)
{
  build ("app", "-fomit-frame-pointer");
  build ("lib", "-fomit-frame-pointer -shared -fPIC");
  assert_contains (record ("./app move-text"), "main;burn;app_work");
  assert_contains (record_until ("", "-- ./app move-text ./lib lib_work", "lib_work"), "main;burn;lib_work");
  assert_contains (
      record_until ("rm moved; ./app move-text ./lib lib_work & until test -e moved; do sleep 0.1; done;",
                    "-p $!", "lib_work"),
      "main;burn;lib_work");
}
END_TEST

START_TEST (code_generated_where_a_library_was_is_not_the_library)
{
  build ("host", "");
  build ("lib", "-shared -fPIC");
  assert_contains (
      record_until ("", "-- sh -c 'echo $$ > pid; exec ./host generate-over ./lib lib_work'", "generated"),
      "burn;generated");
  shell_output ("rm /tmp/perf-$(cat pid).map");
  ck_assert_int_eq (count ("lib_work"), 0);
}
END_TEST

START_TEST (exec_and_a_reused_pid_start_afresh)
{
  static const char *const commands[] = { "./one exec ./two", "./one reuse-pid ./two" };

  /* Without PIE, both programs load at the same addresses. */
  build ("one", "-no-pie");
  build ("two", "-no-pie");
  for (size_t i = 0; i < G_N_ELEMENTS (commands); i++)
    {
      record (commands[i]);
      ck_assert_int_gt (count ("^one;.*before;burn;one_work"), 0);
      ck_assert_int_gt (count ("^two;.*after;burn;two_work"), 0);
      ck_assert_int_eq (count ("^one;.*two_work|^two;.*one_work"), 0);
    }
}
END_TEST

START_TEST (threads_that_outlive_the_main_one_are_named)
{
  build ("app", NO_ID);
  assert_contains (record_until ("", "-- ./app orphan", "app_work"), "outlive;burn;app_work");

  /* Attach after the main thread has exited, when /proc/PID no longer shows the maps. */
  assert_contains (
      record_until ("rm orphaned; ./app orphan & until test -e orphaned; do sleep 0.1; done; rm app;",
                    "-p $!", "app_work"),
      "outlive;burn;app_work");
}
END_TEST

START_TEST (any_linker_and_layout_will_do)
{
  static const char *const options[] = { "-fuse-ld=lld", "-fuse-ld=lld -no-pie", "-no-pie", "-static",
                                         "-static-pie" };

  require_program ("ld.lld");
  for (size_t i = 0; i < G_N_ELEMENTS (options); i++)
    {
      build ("app", options[i]);
      assert_contains (record ("./app"), "main;after;burn;app_work");
    }
}
END_TEST

START_TEST (a_debug_link_to_itself_leaves_one_unnamed_row)
{
  build ("app", "");

  const int offset = (int) extent_of_symbol ("app", "app_work").offset;

  shell_output ("strip app && objcopy --add-gnu-debuglink=app app");
  record ("./app");
  ck_assert_int_gt (2 * count (textf (";app\\+0x%x ", offset)), count ("^app"));
}
END_TEST

START_TEST (a_kallsyms_of_zeros_names_no_kernel_frame)
{
  const char *command = "dd if=/dev/zero of=/dev/null bs=1M count=2000";

  require_private_mounts ();
  record (command);
  ck_assert_int_gt (count ("vfs_read_\\[k\\]"), 0);

  shell_output (
      "sed 's/^[0-9a-f]*/0000000000000000/' /proc/kallsyms > zeros && mount --bind zeros /proc/kallsyms");
  record (command);
  ck_assert_int_gt (count ("_\\[k\\]"), 0);
  ck_assert_str_eq (
      shell_output ("tr '; ' '\\n' < out.folded | grep -F '_[k]' | grep -cvE '0x|unknown' || true"), "0");
}
END_TEST

START_TEST (installing_a_debug_file_improves_a_saved_profile)
{
  require_private_mounts ();
  build ("app", "-g");

  const char *id = build_id_text_of ("app");

  shell_output ("objcopy --only-keep-debug app app.debug && strip app");
  record ("./app");
  ck_assert_int_eq (count ("app_work"), 0);

  shell_output (
      "mount -t tmpfs none /usr/lib/debug && install -D app.debug /usr/lib/debug/.build-id/%.2s/%s.debug", id,
      id + 2);
  assert_contains (read_stacks (), "main;after;burn;app_work");
}
END_TEST

START_TEST (node_is_named_from_its_map_in_a_container_too)
{
  require_program ("node");
  require_private_mounts ();
  write_file ("app.js",
              "function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }\n"
              "for (const end = Date.now() + 60000; Date.now() < end && !require('fs').existsSync('stop');)\n"
              "  fibonacci(25);\n");

  /* The script is read from standard input, since the new /tmp hides the working directory's path. */
  assert_contains (
      record_until (
          "",
          "-- unshare -mpf --mount-proc sh -c 'mount -t tmpfs none /tmp && node --perf-basic-prof < app.js'",
          "fibonacci"),
      "fibonacci");
  assert_contains (
      record_until ("", "-- sh -c 'echo $$ > pid; exec node --perf-basic-prof app.js'", "fibonacci"),
      "fibonacci");
  shell_output ("rm /tmp/perf-$(cat pid).map");
}
END_TEST

START_TEST (a_kernel_module_loaded_while_recording_is_named)
{
  require_program ("qemu-system-x86_64");

  /* A kernel function in the growing file shows that kallsyms was read before the module is loaded. */
  write_file ("script",
              "stashprof-cli record -a --engine perf -F 200 -o out.stashprof -- sh -ec '"
              "until stashprof-cli convert out.stashprof --to folded -o - | grep -q vfs_read; do "
              "dd if=/dev/zero of=/dev/null bs=1M count=30; done; insmod /guest/brd.ko;"
              "dd if=/dev/zero of=/dev/ram0 bs=1M count=2 oflag=direct;"
              "for i in $(seq 8); do dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct; done' 2> /dev/null");
  shell_output ("%s -m brd script stashprof-cli", source_path ("tests/guest/run"));
  assert_contains (read_stacks (), ";brd_submit_bio_[k]");
}
END_TEST

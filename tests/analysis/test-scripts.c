/* What the views, the files and the trust report make of script functions and of their runtime's plumbing. */
#include "lib/analysis/line-costs.h"
#include "lib/analysis/palette.h"
#include "lib/analysis/quality/summary.h"
#include "lib/analysis/quality/trust.h"
#include "lib/analysis/search.h"
#include "lib/analysis/source-file.h"
#include "tests/support/sketch.h"
#include "tests/support/testing.h"

#define LOOP "vm_loop@/bin/python3;"
#define IN_RUN "main@/bin/python3;" LOOP "run#1:3@/app/job.py;" LOOP

static const char folded[] = "python3;main;run 1\n"
                             "python3;main;run;work 7\n"
                             "python3;main;run;work;deflate 2\n";
static const char unfolded[] = "python3;main;vm_loop;run;vm_loop 1\n"
                               "python3;main;vm_loop;run;vm_loop;work 3\n"
                               "python3;main;vm_loop;run;vm_loop;work;vm_+0x10 4\n"
                               "python3;main;vm_loop;run;vm_loop;work;vm_call;deflate 2\n";

static void
add (Recording *recording, const char *name, int32_t pid, const char *stack, uint32_t count)
{
  const ThreadId thread = sketch_add_thread (recording, name, pid, pid);

  for (uint32_t i = 0; i < count; i++)
    sketch_add_sample (recording, thread, i, stack, 1);
}

static Recording *
sketch_job (void)
{
  Recording *recording = sketch_new (NULL);

  add (recording, "python3", 1, IN_RUN "work#10:11@/app/job.py", 3);
  add (recording, "python3", 1, IN_RUN "work#10:12@/app/job.py;vm_+0x10@/bin/python3", 4);
  add (recording, "python3", 1, IN_RUN "work#10:13@/app/job.py;vm_call@/bin/python3;deflate@libz.so", 2);
  add (recording, "python3", 1, "main@/bin/python3;" LOOP "run#1:2@/app/job.py;vm_loop@/bin/python3", 1);
  return recording;
}

static Selection *
select_runtime (void)
{
  Selection *selection = selection_new ();

  selection->shows_runtime = true;
  return selection;
}

static void
save (Recording *recording, const char *path)
{
  ck_assert (format_save (&format_stashprof, recording, NULL, path, NULL, NULL));
}

static const Function *
find_function (const Profile *profile, const char *name)
{
  ck_assert_uint_ne (cost_of (profile, name).function, ID_NONE);
  return catalog_get_function (profile_get_catalog (profile), cost_of (profile, name).function);
}

/* Folding */

START_TEST (plumbing_gives_its_self_to_the_nearest_caller_that_is_shown)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Selection) shown = select_runtime ();
  g_autoptr (CallTree) tree = NULL;
  g_autoptr (Profile) flat = profile_new_flat (recording, NULL);
  g_autoptr (Profile) full = profile_new_with_tree (recording, NULL, &tree);
  g_autoptr (Profile) of_runtime = profile_new_with_tree (recording, shown, &tree);
  g_autoptr (GArray) callers = profile_list_callers (full, cost_of (full, "deflate").function);

  assert_function (flat, "work", .self = 7, .total = 9);
  assert_function (flat, "vm_loop", .total = 0);
  assert_function (full, "work", .self = 7, .total = 9);
  assert_function (full, "run", .self = 1, .total = 10);
  ck_assert_uint_eq (callers->len, 1);
  ck_assert_uint_eq (g_array_index (callers, FunctionCost, 0).function, cost_of (full, "work").function);
  assert_function (of_runtime, "work", .self = 3, .total = 9);
  assert_function (of_runtime, "vm_loop", .self = 1, .total = 10);
}
END_TEST

START_TEST (plumbing_that_appears_in_a_growing_recording_is_folded)
{
  g_autoptr (Recording) recording = sketch_new (NULL);
  g_autoptr (CallTree) tree = NULL;

  add (recording, "python3", 1, "main", 1);
  profile_unref (profile_new_with_tree (recording, NULL, &tree));
  add (recording, "python3", 1, "main;vm_start", 2);

  g_autoptr (Profile) profile = profile_new_with_tree (recording, NULL, &tree);

  assert_function (profile, "main", .self = 3, .total = 3);
}
END_TEST

START_TEST (a_focus_shows_its_own_root_and_the_loop_is_no_recursion)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Selection) focus = selection_new ();
  g_autoptr (Selection) collapse = select_runtime ();

  selection_add_transform (focus, TRANSFORM_FOCUS, "vm_call", ID_NONE);
  selection_add_transform (collapse, TRANSFORM_COLLAPSE_RECURSION, NULL, ID_NONE);
  ck_assert_str_eq (folded_of_selection (recording, focus), "python3;vm_call;deflate 2\n");
  ck_assert_str_eq (folded_of_selection (recording, collapse), unfolded);
}
END_TEST

static uint32_t
count_matching_stacks (Recording *recording, const Selection *selection, const char *text)
{
  g_autoptr (Profile) profile = profile_new (recording, selection);
  g_autoptr (Search) search = search_new (profile, text);
  g_autofree bool *matches = search_match_stacks (search, recording);
  uint32_t n_stacks;
  const uint64_t *weights = profile_get_stack_weights (profile, &n_stacks);
  uint32_t count = 0;

  for (StackId stack = 0; stack < n_stacks; stack++)
    count += matches[stack] ? (uint32_t) weights[stack] : 0;
  ck_assert_uint_eq (count, search_get_weight (search));
  return count;
}

START_TEST (search_and_the_timeline_find_plumbing_only_where_it_is_shown)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Selection) shown = select_runtime ();

  ck_assert_uint_eq (count_matching_stacks (recording, NULL, "vm_call"), 0);
  ck_assert_uint_eq (count_matching_stacks (recording, shown, "vm_call"), 2);
  ck_assert_uint_eq (count_matching_stacks (recording, NULL, "job.py"), 10);
}
END_TEST

static void
assert_lines_of_work (Recording *recording)
{
  g_autoptr (Profile) profile = sketch_profile (recording);
  g_autoptr (LineCosts) costs = line_costs_new (profile, FUNCTION_ID_EVERYTHING);

  ck_assert_str_eq (costs->file, "/app/job.py");
  ck_assert_uint_eq (costs->hottest_line, 12);
  ck_assert_uint_eq (line_costs_find (costs, 12)->self, 4);
  ck_assert_uint_eq (line_costs_find (costs, 13)->self, 0);
  ck_assert_uint_eq (line_costs_find (costs, 3)->total, 9);
}

START_TEST (a_line_of_a_script_has_the_self_of_its_plumbing)
{
  g_autoptr (Recording) recording = sketch_job ();

  assert_lines_of_work (recording);
}
END_TEST

START_TEST (code_without_a_file_is_known_by_its_label)
{
  ck_assert (source_file_is_label ("<frozen importlib._bootstrap>"));
  ck_assert (source_file_is_label ("node:internal/timers"));
  ck_assert (!source_file_is_label ("/app/<old>/job.py"));
  ck_assert (!source_file_is_label ("node.js"));
}
END_TEST

/* Files */

START_TEST (exports_fold_unless_asked_not_to)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Selection) shown = select_runtime ();

  require_optional_libraries ();
  save (recording, "p.stashprof");
  ck_assert_str_eq (folded_of (recording, NULL), folded);
  ck_assert_str_eq (folded_of_selection (recording, shown), unfolded);
  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    if ((*format)->keeps & FORMAT_KEEPS_NAMES && (*format)->write != NULL && *format != &format_stashprof)
      {
        const char *convert = textf ("stashprof-cli convert p.stashprof --to %s -o -", (*format)->name);
        const char *show = (*format)->read != NULL ? "stashprof-cli report --show-runtime -" : "cat";
        const char *plain = shell_output ("%s | %s", convert, show);

        assert_contains (plain, "deflate");
        ck_assert_msg (strstr (plain, "vm_") == NULL, "%s has plumbing", (*format)->name);
        assert_contains (shell_output ("%s --show-runtime | %s", convert, show), "vm_call");
        assert_contains (keep (format_describe_drops (*format, recording, NULL)), "runtime");
      }
  ck_assert_ptr_null (format_describe_drops (&format_stashprof, recording, NULL));
}
END_TEST

static void
assert_work_is_a_script (Recording *recording)
{
  g_autoptr (Profile) profile = sketch_profile (recording);
  const Function *work = find_function (profile, "work");

  ck_assert_uint_eq (work->flags, FUNCTION_SCRIPT);
  ck_assert_str_eq (work->file, "/app/job.py");
  ck_assert_uint_eq (work->start, 10);
}

static Recording *
round_trip (Recording *recording, const Format *format)
{
  g_autoptr (GByteArray) bytes = bytes_of (recording, format);

  return recording_from_bytes (bytes->data, bytes->len);
}

START_TEST (pprof_and_speedscope_carry_files_and_lines)
{
  require_optional_libraries ();

  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Recording) of_pprof = round_trip (recording, &format_pprof);
  g_autoptr (Recording) of_speedscope = round_trip (recording, &format_speedscope);

  assert_work_is_a_script (of_pprof);
  assert_lines_of_work (of_pprof);
  assert_work_is_a_script (of_speedscope);
  save (recording, "p.stashprof");
  ck_assert_str_eq (shell_output ("stashprof-cli convert p.stashprof --to speedscope -o - | "
                                  "jq -c '.shared.frames[] | select (.name == \"work\") | [.file, .line]'"),
                    "[\"/app/job.py\",10]");
}
END_TEST

static void
assert_keeps_both_flags (const char *path)
{
  g_autoptr (Recording) recording = recording_from_file (path, NULL);
  g_autoptr (Selection) shown = select_runtime ();

  ck_assert_str_eq (folded_of (recording, NULL), folded);
  ck_assert_str_eq (folded_of_selection (recording, shown), unfolded);
  assert_work_is_a_script (recording);
}

START_TEST (the_flags_survive_saving_extracting_and_merging)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Recording) other = sketch_new (NULL);

  recording_add_fact (recording, FACT_HOSTNAME, "a");
  recording_add_fact (other, FACT_HOSTNAME, "b");
  add (other, "cc", 2, "main;parse", 5);
  save (recording, "a.stashprof");
  save (other, "b.stashprof");
  shell_output ("stashprof-cli convert a.stashprof --pid 1 -o part.stashprof && "
                "stashprof-cli convert a.stashprof --hide-kernel --collapse-recursion -o shaped.stashprof && "
                "stashprof-cli merge a.stashprof b.stashprof -o both.stashprof && "
                "stashprof-cli convert both.stashprof --host a -o host.stashprof");
  assert_keeps_both_flags ("a.stashprof");
  assert_keeps_both_flags ("part.stashprof");
  assert_keeps_both_flags ("shaped.stashprof");
  assert_keeps_both_flags ("host.stashprof");
}
END_TEST

START_TEST (plumbing_stays_folded_when_it_gets_a_better_name)
{
  g_autoptr (Recording) recording = sketch_new (NULL);
  Catalog *catalog = recording_get_catalog (recording);
  StackStash *stash = recording_get_stash (recording);

  write_file ("vm.c", "int step (void) { return 1; }\n");
  shell_output ("cc -g -shared -fPIC -Wl,--build-id=0x0123456789abcdef vm.c -o libvm.so");

  const Module module = { .path = keep (g_canonicalize_filename ("libvm.so", NULL)),
                          .build_id = { .size = 8,
                                        .bytes = { 0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef } } };
  const Frame code = { FRAME_CODE, catalog_intern_module (catalog, &module),
                       g_ascii_strtoull (shell_output ("nm libvm.so | grep ' step$'"), NULL, 16) };
  const Function function = { .name = "libvm.so+0x1",
                              .module = code.module,
                              .flags = FUNCTION_PLUMBING | FUNCTION_UNNAMED };
  const Location location = { .function = catalog_intern_function (catalog, &function) };
  const FrameId frame = catalog_intern_frame (catalog, &code);
  const ThreadId thread = sketch_add_thread (recording, "vm", 1, 1);
  const StackId root = stack_stash_intern (stash, STACK_ROOT, recording_get_process_frame (recording, 0));

  catalog_name_frame (catalog, &(Naming){ frame, NAMES_EXPORTED, 1, &location });
  recording_add_sample (recording, 0,
                        &(Sample){ thread, stack_stash_intern (stash, root, frame), SKETCH_ORIGIN_NS, 1, 0 },
                        NULL);
  save (recording, "p.stashprof");
  ck_assert_str_eq (shell_output ("stashprof-cli convert p.stashprof --show-runtime --to folded -o -"),
                    "vm;step 1");
  ck_assert_str_eq (shell_output ("stashprof-cli convert p.stashprof --to folded -o -"), "vm 1");
}
END_TEST

/* Script functions */

START_TEST (json_and_the_svg_tell_a_script_apart)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Profile) profile = sketch_profile (recording);
  const Function *work = find_function (profile, "work");

  save (recording, "p.stashprof");
  ck_assert_str_eq (shell_output ("stashprof-cli report p.stashprof --json | "
                                  "jq -c '[.functions[] | select (.script) | [.name, .file, .line]]'"),
                    "[[\"work\",\"/app/job.py\",10],[\"run\",\"/app/job.py\",1]]");
  ck_assert_str_eq (shell_output ("stashprof-cli report p.stashprof --show-runtime --json | "
                                  "jq -c '[.functions[] | select (.runtime) | .name]'"),
                    "[\"vm_+0x10\",\"vm_loop\",\"vm_call\"]");
  assert_contains (run_shell ("stashprof-cli report p.stashprof --callers vm_call").err, "--show-runtime");

  const char *svg = shell_output ("stashprof-cli convert p.stashprof --to svg -o -");

  ck_assert_int_eq (code_class_of (work), CODE_SCRIPT);
  assert_contains (
      svg, textf ("fill=\"#%06x\"/><text x=\"3\" y=\"13\">work<", palette_get_function (work, false)));
  assert_contains (svg, ">Script<");
}
END_TEST

START_TEST (a_comparison_follows_a_function_to_another_line_and_folder)
{
  g_autoptr (Recording) before = sketch_new (NULL);
  g_autoptr (Recording) after = sketch_new (NULL);

  add (before, "python3", 1, "run#1@/v1/a.py;vm_old", 100);
  add (before, "python3", 1, "run#1@/v1/b.py", 200);
  add (after, "python3", 1, "run#7@/v2/a.py;vm_new", 400);
  add (after, "python3", 1, "run#9@/v2/b.py", 200);
  save (before, "before.stashprof");
  save (after, "after.stashprof");

  const char *diff = "stashprof-cli diff before.stashprof after.stashprof --per run --all --json";

  ck_assert_str_eq (
      shell_output ("%s | jq -c '[.functions[] | select (.script) | [.module, .self.ratio + 0]]'", diff),
      "[[\"a.py\",4],[\"b.py\",1]]");
  ck_assert_ptr_null (strstr (shell_output ("%s", diff), "vm_new"));
  assert_contains (shell_output ("%s --show-runtime", diff), "vm_new");
}
END_TEST

/* Trust */

static Trust *
trust_of (Recording *recording, const Selection *selection)
{
  g_autoptr (Profile) profile = profile_new (recording, selection);

  return trust_new (profile);
}

static const Doubt *
doubt_at (const Trust *trust, guint index)
{
  ck_assert_uint_lt (index, trust->doubts->len);
  return &g_array_index (trust->doubts, Doubt, index);
}

START_TEST (folded_plumbing_is_not_unnamed)
{
  g_autoptr (Recording) recording = sketch_job ();
  g_autoptr (Selection) shown = select_runtime ();
  g_autoptr (Trust) plain = trust_of (recording, NULL);
  g_autoptr (Trust) of_runtime = trust_of (recording, shown);

  ck_assert_double_eq (plain->unnamed_percent, 0);
  ck_assert_uint_eq (plain->doubts->len, 0);
  ck_assert_double_eq (of_runtime->unnamed_percent, 40);
  ck_assert_str_eq (doubt_at (of_runtime, 0)->module, "python3");
}
END_TEST

START_TEST (an_unknown_script_function_is_unnamed_with_its_plumbing)
{
  g_autoptr (Recording) recording = sketch_job ();

  add (recording, "python3", 1, IN_RUN "[unknown Python function]", 2);
  add (recording, "python3", 1, IN_RUN "[unknown Python function];vm_call@/bin/python3", 4);
  add (recording, "python3", 1, IN_RUN "[unknown]", 4);

  g_autoptr (Trust) trust = trust_of (recording, NULL);

  ck_assert_double_eq (trust->unnamed_percent, 50);
  ck_assert_uint_eq (trust->doubts->len, 2);
  ck_assert_double_eq (doubt_at (trust, 0)->percent, 30);
  assert_contains (doubt_at (trust, 0)->cause, "functions of a script");
  assert_contains (doubt_at (trust, 1)->cause, "came with no name");
}
END_TEST

START_TEST (interpreters_without_script_frames_are_named_with_their_shares)
{
  g_autoptr (Recording) recording = sketch_job ();

  add (recording, "backup.pl", 2, "main@/bin/perl;Perl_runops@/bin/perl", 30);
  add (recording, "perl", 3, "main@/bin/perl;Perl_runops@/bin/perl", 10);
  add (recording, "python3", 4, "main@/bin/python3;eval@/bin/python3", 20);
  add (recording, "editor", 5, "main@/bin/editor;lua_call@/lib/liblua5.4.so", 5);
  add (recording, "editor", 5, "main@/bin/editor;draw@/bin/editor", 25);
  save (recording, "p.stashprof");

  g_autoptr (Profile) profile = sketch_profile (recording);
  g_autoptr (Trust) trust = trust_new (profile);
  g_autoptr (GArray) summary = summary_new (profile);

  ck_assert_str_eq (keep (trust_describe_stacks (trust, 1)),
                    "65.0% of the time in an interpreter that was not read (Perl, Python, Lua)");
  assert_contains (doubt_at (trust, 0)->cause, "Perl code in backup.pl (pid 2) and 1 more");
  assert_contains (doubt_at (trust, 0)->remedy, "cannot read");
  assert_contains (doubt_at (trust, 1)->remedy, "Record with stashprof-cli");
  assert_contains (g_array_index (summary, SummaryRow, 5).value, "40.00%: Perl code");
  assert_contains (shell_output ("stashprof-cli report p.stashprof"),
                   "65.0% in an interpreter that was not read");
  ck_assert_str_eq (
      shell_output ("stashprof-cli info p.stashprof --json | jq -c '.trust | [.unread_percent + 0, "
                    "(.doubts[] | [.type, .language, .percent + 0])]'"),
      "[65,[\"unread\",\"Perl\",40],[\"unread\",\"Python\",20],[\"unread\",\"Lua\",5]]");
}
END_TEST

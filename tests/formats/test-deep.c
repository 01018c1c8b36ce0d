/* A stack 100,000 frames deep, through every reader, report and writer, on a stack of ours that is too
 * small for recursion. */
#include "tests/support/capped.h"

static size_t
count_frames (const char *path)
{
  const char *folded = capped_output (textf ("convert %s --to folded -o -", path));
  size_t deepest = 0;

  for (size_t depth = 1; *folded != '\0'; folded++)
    {
      depth = *folded == '\n' ? 1 : depth + (*folded == ';');
      deepest = MAX (deepest, depth);
    }
  return deepest;
}

static void
write_text (const char *path, const char *head, const char *frame, const char *tail)
{
  g_autoptr (GString) text = g_string_new (head);

  for (int i = 0; i < DEEP_FRAMES; i++)
    g_string_append (text, frame);
  write_file (path, g_string_append (text, tail)->str);
}

/* The same weights, for formats that hold no names. */
static void
write_deep_addresses (const char *path)
{
  write_text ("one", "{\"type\":\"sample\",\"pid\":7,\"tid\":7,\"stack\":[", "4096,", "8192]},");
  shell_output ("(echo '{\"strings\":[],\"events\":['; cat one one one; "
                "echo '{\"type\":\"sample\",\"pid\":7,\"tid\":7,\"stack\":[8192]}]}') > %s",
                path);
}

START_TEST (every_format_carries_it_or_marks_the_cut)
{
  write_deep_stacks ("deep");
  write_deep_addresses ("addresses");
  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    {
      const char *name = (*format)->name;

      if ((*format)->write == NULL)
        continue;
      capped_output (textf ("convert %s --to %s -o copy",
                            (*format)->keeps & FORMAT_KEEPS_NAMES ? "deep" : "addresses", name));
      if (*format == &format_svg)
        {
          shell_output ("xmllint --noout copy && grep -q again copy");
          continue;
        }

      const char *info = capped_output ("info copy --json | jq -r '\"\\(.samples) \\(.truncated)\"'");

      /* Their records have a size of 16 bits. */
      if (*format == &format_perf || *format == &format_perf_pipe || *format == &format_syscap)
        ck_assert_msg (g_str_equal (info, "4 3"), "%s: %s", name, info);
      else
        ck_assert_msg (g_str_has_prefix (info, "4 ") && count_frames ("copy") >= DEEP_FRAMES, "%s: %s", name,
                       info);
    }
}
END_TEST

START_TEST (the_formats_that_are_only_read_take_it)
{
  write_text ("script", "app 7 [000] 1.000001: 1 cycles:\n", "\t10 again (/app)\n", "\n");
  ck_assert_uint_ge (count_frames ("script"), DEEP_FRAMES);
  write_text ("stacks", "app-7 [000] .... 1.000001: kfree: x\napp-7 [000] .... 1.000002: <stack trace>\n",
              " => again\n", "");
  ck_assert_uint_ge (count_frames ("stacks"), DEEP_FRAMES);
  write_text ("raw", "7 0 1 # 0 0 7\n", "7 0 1 # 2 4096 0\n", "7 0 1 # 3 7 99999\n");

  /* The tracer stops at 512 frames, so more can only be the lines of several samples. */
  ck_assert_str_eq (capped_output ("info raw --json | jq -r '\"\\(.samples) \\(.incomplete)\"'"), "0 1");
}
END_TEST

static const char *
report_cost (const char *options, const char *name)
{
  return capped_output (textf ("report deep --json %s | jq -r '.functions[] | select (.name == \"%s\") | "
                               "\"\\(.self) \\(.total)\"'",
                               options, name));
}

START_TEST (every_report_takes_it)
{
  write_deep_stacks ("deep");
  ck_assert_str_eq (report_cost ("", "again"), "0 3");
  ck_assert_str_eq (report_cost ("--hide leaf", "again"), "3 3");
  ck_assert_str_eq (report_cost ("--focus f49999", "leaf"), "3 3");
  ck_assert_str_eq (report_cost ("--collapse-recursion", "leaf"), "3 3");
  ck_assert_str_eq (capped_output ("report deep --callers again | grep -c ' f[0-9]'"), "49999");
  ck_assert_str_eq (capped_output ("report deep --tree | grep -c ' leaf$'"), "1");

  /* Once for each call, and once among the functions. */
  ck_assert_str_eq (capped_output ("report deep --tree --json | grep -o '\"again\"' | wc -l"), "50000");

  shell_output ("sed 's/leaf 3/leaf 3000/; s/other 1/other 9000/' deep > heavy; sed 's/other 9000/other 9/' "
                "heavy > light");
  assert_contains (capped_output ("diff light heavy"), "other");
  capped_output ("merge deep heavy -o both.stashprof");
  ck_assert_str_eq (capped_output ("info both.stashprof --json | jq .samples"), "12004");
}
END_TEST

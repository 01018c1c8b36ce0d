/* stashprof-cli diff: what grew and what shrank between two profiles. */
#include <math.h>
#include <stdio.h>

#include "analysis/comparison.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/reading.h"

enum
{
  FIGURES_WIDTH = 52,
  LEAST_NAME_WIDTH = 20,
};

static const char *const side_names[N_SIDES] = { "before", "after" };

static Profile *
read_profile (const Reading *reading, Side side, GError **error)
{
  g_autoptr (Recording) recording = reading_open (reading, side, NULL, error);

  return recording != NULL ? profile_new (recording, reading->selection) : NULL;
}

static void
print_json_number (const char *key, double value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  printf ("\"%s\": %s, ", key,
          isfinite (value) ? g_ascii_formatd (digits, sizeof digits, "%.6g", value) : "null");
}

static void
print_json_change (const char *key, const Change *change)
{
  printf (", \"%s\": {", key);
  for (Side side = 0; side < N_SIDES; side++)
    print_json_number (side_names[side], change->percents[side]);
  print_json_number ("ratio", change->shift.ratio);
  print_json_number ("score", change->shift.score);
  printf ("\"changed\": %s}", change->is_real ? "true" : "false");
}

static void
print_json (const Comparison *comparison, const ComparedFunction *functions, size_t n_functions)
{
  printf ("{");
  for (Side side = 0; side < N_SIDES; side++)
    {
      const Profile *profile = comparison_get_profile (comparison, side);
      g_autofree char *total = kind_print_weight (profile_get_kind (profile), profile_get_total (profile));

      printf ("\"%s\": {\"total\": %s, \"unit\": ", side_names[side], total);
      cli_print_json (profile_get_kind (profile)->unit);
      printf ("}, ");
    }
  printf ("\"changed\": %zu, \"functions\": [", comparison_get_n_changed (comparison));
  for (size_t i = 0; i < n_functions; i++)
    {
      printf ("%s\n{\"name\": ", i > 0 ? "," : "");
      cli_print_json (functions[i].name);
      cli_print_member (", ", "module", functions[i].module);
      print_json_change ("self", &functions[i].self);
      print_json_change ("total", &functions[i].total);
      printf ("}");
    }
  printf ("]}\n");
}

static void
print_change (const Change *change)
{
  g_autofree char *verdict = change_describe (change);

  printf ("%7.2f%% %7.2f%% %6s  ", change->percents[SIDE_BEFORE], change->percents[SIDE_AFTER], verdict);
}

static void
print_table (const Comparison *comparison, GStrv files, const ComparedFunction *functions, size_t n_functions)
{
  const size_t width = cli_get_width ();
  const size_t name_width =
      width == 0 ? SIZE_MAX : MAX (width, FIGURES_WIDTH + LEAST_NAME_WIDTH) - FIGURES_WIDTH;
  g_autofree char *verdict = comparison_describe (comparison);

  for (Side side = 0; side < N_SIDES; side++)
    {
      const Profile *profile = comparison_get_profile (comparison, side);
      g_autofree char *weight =
          kind_describe_weight (profile_get_kind (profile), profile_get_total (profile));
      g_autofree char *clean = text_clean (files[side]);

      printf ("%-7s %s, %s\n", side_names[side], clean != NULL ? clean : files[side], weight);
    }
  printf ("%s\n", verdict);
  if (n_functions > 0)
    printf ("\n--------- self ---------  -------- total ---------\n"
            "  before    after change    before    after change  function\n");
  for (size_t i = 0; i < n_functions; i++)
    {
      const ComparedFunction *function = &functions[i];
      g_autofree char *label = function->module != NULL
                                   ? g_strdup_printf ("%s  (%s)", function->name, function->module)
                                   : g_strdup (function->name);
      g_autofree char *shortened = text_shorten (label, name_width);

      print_change (&function->self);
      print_change (&function->total);
      printf ("%s\n", shortened);
    }
}

int
command_diff (GStrv arguments)
{
  gboolean as_json = false;
  gboolean shows_all = false;
  const GOptionEntry entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
    { "all", 0, 0, G_OPTION_ARG_NONE, &shows_all, "List the functions that did not change too", NULL },
    { 0 },
  };
  const ReadingSyntax syntax = {
    .usage = "BEFORE AFTER",
    .summary = "Lists the functions that grew or shrank by more than sampling noise.",
    .entries = entries,
    .n_files = N_SIDES,
  };
  g_auto (Reading) reading = { 0 };
  g_autoptr (GError) error = NULL;

  if (!reading_parse (&reading, &syntax, arguments, &error))
    return cli_fail (error);

  g_autoptr (Profile) before = read_profile (&reading, SIDE_BEFORE, &error);
  g_autoptr (Profile) after = before != NULL ? read_profile (&reading, SIDE_AFTER, &error) : NULL;
  g_autoptr (Comparison) comparison = after != NULL ? comparison_new (before, after, &error) : NULL;
  if (comparison == NULL)
    return cli_fail (error);

  size_t n_functions;
  const ComparedFunction *functions = comparison_get_functions (comparison, &n_functions);

  if (!shows_all)
    n_functions = comparison_get_n_changed (comparison);
  if (as_json)
    print_json (comparison, functions, n_functions);
  else
    print_table (comparison, reading.files, functions, n_functions);
  return cli_finish ();
}

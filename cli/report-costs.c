/* The functions, the tree and the callers in `report`. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/report.h"
#include "lib/analysis/branches.h"
#include "lib/util/text.h"

#define BRIEF_PERCENT 0.5

enum
{
  BRIEF_ROWS = 30,
  PERCENT_COLUMNS = 17, /* what "Self" and "Total" take */
  MODULE_COLUMNS = 24,
  NAME_COLUMNS = 60, /* without a terminal; a longer name shifts its module to the right */
  MAX_INDENT_LEVELS = 200,
};

static const Function *
function_of (const Profile *profile, FunctionId id)
{
  return catalog_get_function (profile_get_catalog (profile), id);
}

/* Prints a row's object, all but its closing brace. */
static void
open_json_row (const Profile *profile, bool is_first, const FunctionCost *cost)
{
  const Function *function = function_of (profile, cost->function);
  g_autofree char *self = kind_print_weight (profile_get_kind (profile), cost->self);
  g_autofree char *total = kind_print_weight (profile_get_kind (profile), cost->total);

  cli_print_member (is_first ? "\n    {" : ",\n    {", "name", function->name);
  cli_print_member (", ", "module", catalog_get_module_name (profile_get_catalog (profile), function));
  printf (", \"self\": %s, \"total\": %s", self, total);
  if (function->file != NULL)
    cli_print_member (", ", "file", function->file);
  fputs (function->flags & FUNCTION_KERNEL ? ", \"kernel\": true" : "", stdout);
  fputs (function->flags & FUNCTION_INLINED ? ", \"inlined\": true" : "", stdout);
  fputs (function->flags & FUNCTION_PLUMBING ? ", \"runtime\": true" : "", stdout);
  fputs (function->flags & FUNCTION_SCRIPT ? ", \"script\": true" : "", stdout);
  if (function->flags & FUNCTION_SCRIPT && function->start != 0)
    printf (", \"line\": %" G_GUINT64_FORMAT, function->start);
  if (function->flags & FUNCTION_PROCESS)
    {
      const RecordedProcess process = profile_get_process (profile, cost->function);

      if (process.pid != PID_UNKNOWN)
        printf (", \"pid\": %d", process.pid);
      cli_print_member (", ", "command", process.command_line);
    }
}

static void
print_json_rows (const Profile *profile, const GArray *costs)
{
  putchar ('[');
  for (guint i = 0; i < costs->len; i++)
    {
      open_json_row (profile, i == 0, &g_array_index (costs, FunctionCost, i));
      putchar ('}');
    }
  putchar (']');
}

void
print_processes_json (const Profile *profile)
{
  g_autoptr (GArray) processes = profile_list_processes (profile);

  print_json_rows (profile, processes);
}

static char *
label_of (const Profile *profile, FunctionId id)
{
  const Function *function = function_of (profile, id);
  int32_t pid;

  if (!(function->flags & FUNCTION_PROCESS))
    return g_strconcat (function->name, function->flags & FUNCTION_INLINED ? " (inlined)" : "", NULL);
  pid = profile_get_process (profile, id).pid;
  return pid == PID_UNKNOWN ? g_strdup_printf ("[%s]", function->name)
                            : g_strdup_printf ("[%s] %d", function->name, pid);
}

static const char *
module_of (const Profile *profile, FunctionId id)
{
  const char *name = catalog_get_module_name (profile_get_catalog (profile), function_of (profile, id));

  return name != NULL ? name : "";
}

static void
print_heading (const Report *report, const char *what)
{
  const KindInfo *kind = profile_get_kind (report->profile);
  g_autofree char *total = kind_describe_weight (kind, profile_get_total (report->profile));
  g_autofree char *heading = g_strdup_printf ("%s, of %s (%s)", what, total, kind->name);
  g_autofree char *fitted = text_shorten (heading, report->width > 0 ? report->width : SIZE_MAX);

  printf ("%s\n\n%7s %7s  ", fitted, "Self", "Total");
}

static void
print_percents (const Profile *profile, uint64_t self, uint64_t total)
{
  printf ("%6.2f%% %6.2f%%  ", profile_get_percent (profile, self), profile_get_percent (profile, total));
}

static void
print_names (
    const Report *report, const char *name, size_t name_columns, const char *module, size_t module_columns)
{
  g_autofree char *short_name = text_shorten (name, report->width > 0 ? name_columns : SIZE_MAX);
  g_autofree char *short_module = text_shorten (module, report->width > 0 ? module_columns : SIZE_MAX);
  const size_t used = text_get_width (short_name);

  fputs (short_name, stdout);
  if (module[0] != '\0' && module_columns > 0)
    printf ("%*s  %s", (int) (name_columns - MIN (used, name_columns)), "", short_module);
  putchar ('\n');
}

static void
print_table (const Report *report, const char *what, const GArray *costs)
{
  const guint n_shown = report->is_brief ? MIN (costs->len, BRIEF_ROWS) : costs->len;
  const Profile *profile = report->profile;
  const size_t room = MAX (report->width, PERCENT_COLUMNS + 16) - PERCENT_COLUMNS;
  size_t name_columns = strlen ("Function");
  size_t module_columns = 0;

  for (guint i = 0; i < n_shown; i++)
    {
      const FunctionId id = g_array_index (costs, FunctionCost, i).function;
      g_autofree char *label = label_of (profile, id);

      name_columns = MAX (name_columns, text_get_width (label));
      module_columns = MAX (module_columns, text_get_width (module_of (profile, id)));
    }
  module_columns =
      module_columns > 0 ? CLAMP (MIN (module_columns, room / 3), strlen ("Module"), MODULE_COLUMNS) : 0;
  name_columns = MIN (name_columns, report->width > 0 ? room - module_columns - 2 : NAME_COLUMNS);

  print_heading (report, what);
  print_names (report, "Function", name_columns, "Module", module_columns);
  for (guint i = 0; i < n_shown; i++)
    {
      const FunctionCost *cost = &g_array_index (costs, FunctionCost, i);
      g_autofree char *label = label_of (profile, cost->function);

      print_percents (profile, cost->self, cost->total);
      print_names (report, label, name_columns, module_of (profile, cost->function), module_columns);
    }
  if (n_shown < costs->len)
    printf ("%*s%u more; --all shows them\n", PERCENT_COLUMNS, "", costs->len - n_shown);
}

void
report_functions (const Report *report)
{
  const Profile *profile = report->profile;
  g_autoptr (GArray) code = g_array_new (FALSE, FALSE, sizeof (FunctionCost));
  g_autofree char *total = kind_print_weight (profile_get_kind (profile), profile_get_total (profile));
  size_t n_functions;
  const FunctionCost *costs = profile_get_functions (profile, &n_functions);

  /* A process is listed only if it has a self cost: samples with no frames, or only hidden ones. */
  for (size_t i = 0; i < n_functions; i++)
    if (costs[i].self > 0 || (costs[i].function != FUNCTION_ID_EVERYTHING &&
                              !(function_of (profile, costs[i].function)->flags & FUNCTION_PROCESS)))
      g_array_append_val (code, costs[i]);
  if (!report->as_json)
    {
      print_table (report, "Functions", code);
      return;
    }

  printf ("{\n  \"total\": %s", total);
  cli_print_member (",\n  ", "unit", profile_get_kind (profile)->unit);
  cli_print_member (",\n  ", "kind", profile_get_kind (profile)->name);
  fputs (",\n  \"functions\": ", stdout);
  print_json_rows (profile, code);
  fputs (",\n  \"processes\": ", stdout);
  print_processes_json (profile);
}

void
report_callers (const Report *report, FunctionId function)
{
  g_autoptr (GArray) callers = profile_list_callers (report->profile, function);
  g_autofree char *label = label_of (report->profile, function);
  g_autofree char *what = g_strconcat ("Callers of ", label, NULL);

  if (!report->as_json)
    {
      print_table (report, what, callers);
      return;
    }
  fputs (",\n  \"callers\": ", stdout);
  print_json_rows (report->profile, callers);
}

typedef struct
{
  const Report *report;
  uint64_t n_left_out;
} TreePrinter;

static bool
print_json_branch (const Branch *branch, gpointer data)
{
  const TreePrinter *printer = data;

  open_json_row (printer->report->profile, branch->depth == 0,
                 &(FunctionCost){ branch->function, branch->self, branch->total });
  printf (", \"depth\": %u}", branch->depth);
  return true;
}

static bool
print_branch (const Branch *branch, gpointer data)
{
  TreePrinter *printer = data;
  const Report *report = printer->report;
  const size_t room =
      report->width > 0 ? MAX (report->width, PERCENT_COLUMNS + 24) - PERCENT_COLUMNS : SIZE_MAX;
  const size_t max_levels = MIN (room / 4, MAX_INDENT_LEVELS);
  g_autofree char *label = NULL;
  g_autofree char *fitted = NULL;
  int used;

  if (report->is_brief && branch->depth > 0 &&
      profile_get_percent (report->profile, branch->total) < BRIEF_PERCENT)
    {
      printer->n_left_out++;
      return false;
    }
  print_percents (report->profile, branch->self, branch->total);
  /* Beyond the maximum indentation, the depth is printed as a number. */
  used = printf ("%*s", 2 * (int) MIN (branch->depth, max_levels), "");
  if (branch->depth > max_levels)
    used += printf ("%u: ", branch->depth);
  label = label_of (report->profile, branch->function);
  fitted = text_shorten (label, room - (size_t) used);
  puts (fitted);
  return true;
}

void
report_tree (const Report *report)
{
  g_autoptr (BranchTree) tree = branch_tree_new (report->profile, FUNCTION_ID_EVERYTHING, BRANCHES_CALLEES);
  TreePrinter printer = { .report = report };

  if (report->as_json)
    fputs (",\n  \"tree\": [", stdout);
  else
    {
      print_heading (report, "Call tree");
      puts ("Function");
    }
  branch_tree_walk (tree, branch_tree_get_root (tree), report->as_json ? print_json_branch : print_branch,
                    &printer);
  if (report->as_json)
    putchar (']');
  if (printer.n_left_out > 0)
    printf ("%*s--all adds the branches under %g%%\n", PERCENT_COLUMNS, "", BRIEF_PERCENT);
}

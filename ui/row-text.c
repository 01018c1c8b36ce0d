#include "ui/row-text.h"

#include "lib/analysis/branches.h"
#include "lib/util/text.h"

enum
{
  MAX_TOOLTIP_CHARS = 4000, /* about a screenful */
  MAX_TABLE_BYTES = 8 << 20,
};

/* If `function` is the pseudo-function of a process, gets that process. */
static bool
get_process (const Profile *profile, FunctionId function, RecordedProcess *process)
{
  if (!(catalog_get_function (profile_get_catalog (profile), function)->flags & FUNCTION_PROCESS))
    return false;

  *process = profile_get_process (profile, function);
  return true;
}

char *
function_describe_origin (const Profile *profile, FunctionId function)
{
  const Catalog *catalog = profile_get_catalog (profile);
  const Function *details = catalog_get_function (catalog, function);
  RecordedProcess process;

  if (get_process (profile, function, &process) && process.pid != PID_UNKNOWN)
    return g_strdup_printf ("pid %d", process.pid);
  return g_strdup (catalog_get_module_name (catalog, details));
}

static void
add_tooltip_line (GString *markup, const char *format, const char *text)
{
  if (text == NULL)
    return;

  g_autofree char *shortened = text_shorten (text, MAX_TOOLTIP_CHARS);
  g_autofree char *escaped = g_markup_escape_text (shortened, -1);

  g_string_append_printf (markup, "<%s>%s</%s>\n", format, escaped, format);
}

/* NULL without a source file. The line tells apart a script's functions of one name. */
static char *
describe_source (const Function *function)
{
  if (function->file != NULL && function->flags & FUNCTION_SCRIPT && function->start != 0)
    return g_strdup_printf ("%s:%" G_GUINT64_FORMAT, function->file, function->start);
  return g_strdup (function->file);
}

char *
row_describe (const Profile *profile, const FunctionCost *cost)
{
  const Catalog *catalog = profile_get_catalog (profile);
  const Function *function = catalog_get_function (catalog, cost->function);
  g_autofree char *total = kind_describe_weight (profile_get_kind (profile), cost->total);
  g_autofree char *own = kind_describe_weight (profile_get_kind (profile), cost->self);
  g_autofree char *weights = g_markup_printf_escaped ("Total: %s\nSelf: %s", total, own);
  g_autofree char *source = describe_source (function);
  GString *markup = g_string_new (NULL);
  RecordedProcess process;

  add_tooltip_line (markup, "b", function->name);
  if (function->flags & FUNCTION_INLINED)
    add_tooltip_line (markup, "i", "inlined");
  if (get_process (profile, cost->function, &process))
    add_tooltip_line (markup, "small", process.command_line);
  if (function->module != ID_NONE && !(function->flags & FUNCTION_SCRIPT))
    add_tooltip_line (markup, "small", catalog_get_module (catalog, function->module)->path);
  add_tooltip_line (markup, "small", source);
  return g_string_free (g_string_append (markup, weights), false);
}

GString *
row_table_new (void)
{
  return g_string_new ("  Total     Self  Function\n");
}

void
row_table_add (GString *table, const Profile *profile, const FunctionCost *cost, uint32_t depth)
{
  g_autofree char *origin = function_describe_origin (profile, cost->function);

  g_string_append_printf (table, "%6.2f%%  %6.2f%%  %*s%s", profile_get_percent (profile, cost->total),
                          profile_get_percent (profile, cost->self), 2 * (int) depth, "",
                          catalog_get_function (profile_get_catalog (profile), cost->function)->name);
  if (origin != NULL)
    g_string_append_printf (table, "  (%s)", origin);
  g_string_append_c (table, '\n');
}

typedef struct
{
  GString *table;
  const Profile *profile;
  uint32_t top_depth;
  bool is_cut;
} Walk;

static bool
add_branch (const Branch *branch, gpointer data)
{
  Walk *walk = data;

  walk->is_cut = walk->table->len > MAX_TABLE_BYTES;
  if (!walk->is_cut)
    row_table_add (walk->table, walk->profile,
                   &(FunctionCost){ branch->function, branch->self, branch->total },
                   branch->depth - walk->top_depth);
  return !walk->is_cut;
}

static const Branch *
find_child (BranchTree *tree, const Branch *branch, FunctionId function)
{
  size_t n_children;
  const Branch *const *children = branch_tree_get_children (tree, branch, &n_children);

  for (size_t i = 0; i < n_children; i++)
    if (children[i]->function == function)
      return children[i];
  return NULL;
}

char *
row_table_of_subtree (Profile *profile, const GArray *path)
{
  g_autoptr (BranchTree) tree =
      branch_tree_new (profile, g_array_index (path, FunctionId, 0), BRANCHES_CALLEES);
  const Branch *branch = branch_tree_get_root (tree);
  Walk walk = { .table = row_table_new (), .profile = profile, .top_depth = path->len - 1 };

  for (guint i = 1; i < path->len && branch != NULL; i++)
    branch = find_child (tree, branch, g_array_index (path, FunctionId, i));
  if (branch != NULL)
    branch_tree_walk (tree, branch, add_branch, &walk);
  if (walk.is_cut)
    g_string_append (walk.table, "The rest is left out: the tree is too large for the clipboard.\n");
  return g_string_free (walk.table, false);
}

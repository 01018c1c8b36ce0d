#include "lib/formats/folded/writer.h"

#include <string.h>

#include "lib/analysis/profile.h"

/* Functions that print alike share a label, so the stash merges their paths. */
typedef struct
{
  GPtrArray *labels;
  StackStash *paths;
  uint64_t *weights;
} Lines;

static char *
label_of (const Function *function)
{
  char *label = g_strconcat (function->name, function->flags & FUNCTION_INLINED ? "_[i]" : "",
                             function->flags & FUNCTION_KERNEL ? "_[k]" : "", NULL);

  return g_strdelimit (label, ";", ':');
}

static uint32_t *
assign_labels (const Profile *profile, GPtrArray *labels)
{
  const Catalog *catalog = profile_get_catalog (profile);
  g_autoptr (GHashTable) ids = g_hash_table_new (g_str_hash, g_str_equal);
  uint32_t *label_ids = g_new0 (uint32_t, catalog_get_n_functions (catalog));
  size_t n_functions;
  const FunctionCost *costs = profile_get_functions (profile, &n_functions);

  for (size_t i = 0; i < n_functions; i++)
    {
      g_autofree char *label = label_of (catalog_get_function (catalog, costs[i].function));
      gpointer id;

      if (!g_hash_table_lookup_extended (ids, label, NULL, &id))
        {
          id = GUINT_TO_POINTER (labels->len);
          g_hash_table_insert (ids, label, id);
          g_ptr_array_add (labels, g_steal_pointer (&label));
        }
      label_ids[costs[i].function] = GPOINTER_TO_UINT (id);
    }
  return label_ids;
}

static void
merge_paths (Lines *lines, const Profile *profile)
{
  const uint32_t n_nodes = profile_get_n_nodes (profile);
  g_autofree uint32_t *label_ids = assign_labels (profile, lines->labels);
  g_autofree StackId *paths = g_new0 (StackId, n_nodes);

  lines->weights = g_new0 (uint64_t, n_nodes);
  for (NodeId id = 0; id < n_nodes; id++)
    if (profile_get_node_total (profile, id) != 0)
      {
        const CallNode *node = call_tree_get_node (profile_get_tree (profile), id);

        if (id != NODE_ROOT)
          paths[id] = stack_stash_intern (lines->paths, paths[node->parent], label_ids[node->function]);
        lines->weights[paths[id]] += profile_get_node_self (profile, id);
      }
}

static const char *
label_at (const Lines *lines, StackId path)
{
  return g_ptr_array_index (lines->labels, stack_stash_get_node (lines->paths, path).frame);
}

static StackId
parent_of (const Lines *lines, StackId path)
{
  return stack_stash_get_node (lines->paths, path).parent;
}

static int
compare_paths (gconstpointer first, gconstpointer second, gpointer lines)
{
  const StackId a = *(const StackId *) first;
  const StackId b = *(const StackId *) second;

  if (parent_of (lines, a) != parent_of (lines, b))
    return parent_of (lines, a) < parent_of (lines, b) ? -1 : 1;
  return strcmp (label_at (lines, a), label_at (lines, b));
}

static void
write_line (Output *output, const char *stack, const KindInfo *kind, uint64_t weight)
{
  g_autofree char *number = NULL;

  if (weight == 0)
    return;
  number = kind_print_weight (kind, weight);
  output_puts (output, stack);
  output_printf (output, " %s\n", number);
}

static void
write_lines (const Lines *lines, const KindInfo *kind, Output *output)
{
  const uint32_t n_paths = stack_stash_get_n_nodes (lines->paths);
  g_autofree StackId *sorted = g_new (StackId, n_paths);
  g_autofree uint32_t *next_child = g_new0 (uint32_t, n_paths); /* an index in `sorted`, or 0 */
  g_autoptr (GString) line = g_string_new (NULL);
  uint32_t n_visited = 1; /* the root */

  for (StackId path = 0; path < n_paths; path++)
    sorted[path] = path;
  g_qsort_with_data (sorted + 1, (gint) n_paths - 1, sizeof *sorted, compare_paths, (gpointer) lines);
  for (uint32_t i = n_paths - 1; i > 0; i--)
    next_child[parent_of (lines, sorted[i])] = i;

  write_line (output, "[unknown]", kind, lines->weights[STACK_ROOT]);
  for (StackId path = STACK_ROOT; output_wants_row (output, n_visited, n_paths);)
    {
      const uint32_t index = next_child[path];

      if (index != 0 && index < n_paths && parent_of (lines, sorted[index]) == path)
        {
          next_child[path]++;
          n_visited++;
          path = sorted[index];
          g_string_append (g_string_append_c (line, ';'), label_at (lines, path));
          write_line (output, line->str + 1, kind, lines->weights[path]);
          continue;
        }
      g_string_truncate (line, line->len - 1 - strlen (label_at (lines, path)));
      path = parent_of (lines, path);
    }
}

bool
write_folded (const WriteJob *job, G_GNUC_UNUSED GError **error)
{
  g_autoptr (Selection) selection = selection_new ();
  g_autoptr (Profile) profile = NULL;
  Lines lines;

  if (job->kind == ID_NONE)
    return true;
  selection->kind = g_strdup (samples_get_kind (recording_get_samples (job->recording, job->kind))->name);
  selection_set_split (selection, SPLIT_NONE);
  selection->shows_runtime = true;
  profile = profile_new (job->recording, selection);

  lines = (Lines){ .labels = g_ptr_array_new_with_free_func (g_free), .paths = stack_stash_new () };
  merge_paths (&lines, profile);
  write_lines (&lines, profile_get_kind (profile), job->output);
  g_ptr_array_unref (lines.labels);
  stack_stash_free (lines.paths);
  g_free (lines.weights);
  return true;
}

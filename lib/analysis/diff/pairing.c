#include "lib/analysis/diff/pairing.h"

/* The functions of the new profile that share a name and a module. */
typedef struct
{
  Pair pair;
  uint32_t index; /* of the matching Pair, or ID_NONE */
} Group;

/* The unmatched groups and pairs that share one key. */
typedef struct
{
  Group *group;
  uint32_t n_groups;
  uint32_t pair;
  uint32_t n_pairs;
} Candidates;

/* NULL for a group that the rule does not apply to. */
typedef char *(*KeyFunc) (const Pair *pair);

static char *
key_by_name (const Pair *pair)
{
  return g_strdup_printf ("%x\n%s", pair->flags & (FUNCTION_PROCESS | FUNCTION_KERNEL), pair->name);
}

/* The key ignores inlining, which is the compiler's choice and may differ between builds. */
static char *
key_by_name_and_module (const Pair *pair)
{
  g_autofree char *name = key_by_name (pair);

  return g_strconcat (name, "\n", pair->module, NULL);
}

/* In folded stacks the process is an ordinary frame, and kernel frames may be unmarked. */
static char *
key_by_bare_name (const Pair *pair)
{
  return g_strdup (pair->name);
}

static char *
key_of_process (const Pair *pair)
{
  return pair->flags & FUNCTION_PROCESS ? g_strdup ("") : NULL;
}

/* Returns an array of Group. `indices` maps each FunctionId to the index of its group. */
static GArray *
group_functions (const Profile *profile, Side side, IdMap *indices)
{
  g_autoptr (GHashTable) known = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GArray *groups = g_array_new (false, false, sizeof (Group));
  const Catalog *catalog = profile_get_catalog (profile);
  size_t n_functions;
  const FunctionCost *costs = profile_get_functions (profile, &n_functions);

  for (size_t i = 0; i < n_functions; i++)
    {
      const Function *function = catalog_get_function (catalog, costs[i].function);
      Group group = {
        .pair = { function->name,
                  catalog_get_module_name (catalog, function),
                  function->flags,
                  { ID_NONE, ID_NONE } },
        .index = ID_NONE,
      };
      g_autofree char *key = key_by_name_and_module (&group.pair);
      gpointer index;

      group.pair.functions[side] = costs[i].function;
      if (!g_hash_table_lookup_extended (known, key, NULL, &index))
        {
          index = GUINT_TO_POINTER (groups->len);
          g_hash_table_insert (known, g_steal_pointer (&key), index);
          g_array_append_val (groups, group);
        }
      id_map_insert (indices, costs[i].function, GPOINTER_TO_UINT (index));
    }
  return groups;
}

/* From a key to its Candidates, for the groups that have no pair yet. */
static GHashTable *
index_groups (GArray *groups, KeyFunc make_key)
{
  GHashTable *table = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);

  for (guint i = 0; i < groups->len; i++)
    {
      Group *group = &g_array_index (groups, Group, i);
      g_autofree char *key = group->index == ID_NONE ? make_key (&group->pair) : NULL;

      if (key == NULL)
        continue;

      Candidates *candidates = g_hash_table_lookup (table, key);

      if (candidates == NULL)
        {
          candidates = g_new0 (Candidates, 1);
          g_hash_table_insert (table, g_steal_pointer (&key), candidates);
        }
      candidates->group = group;
      candidates->n_groups++;
    }
  return table;
}

static void
find_partners (GArray *groups, const GArray *pairs, bool *are_taken, KeyFunc make_key)
{
  g_autoptr (GHashTable) table = index_groups (groups, make_key);
  GHashTableIter iter;
  Candidates *candidates;

  for (guint i = 0; i < pairs->len; i++)
    {
      g_autofree char *key = are_taken[i] ? NULL : make_key (&g_array_index (pairs, Pair, i));

      candidates = key != NULL ? g_hash_table_lookup (table, key) : NULL;
      if (candidates != NULL)
        {
          candidates->pair = i;
          candidates->n_pairs++;
        }
    }

  g_hash_table_iter_init (&iter, table);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *) &candidates))
    if (candidates->n_groups == 1 && candidates->n_pairs == 1)
      {
        candidates->group->index = candidates->pair;
        are_taken[candidates->pair] = true;
      }
}

static void
list_pairs (GArray *groups, Side side, GArray *pairs)
{
  const Side other = side == SIDE_BEFORE ? SIDE_AFTER : SIDE_BEFORE;

  for (guint i = 0; i < pairs->len; i++)
    g_array_index (pairs, Pair, i).functions[side] = ID_NONE;
  for (guint i = 0; i < groups->len; i++)
    {
      Group *group = &g_array_index (groups, Group, i);

      if (group->index == ID_NONE)
        {
          group->index = pairs->len;
          g_array_append_val (pairs, group->pair);
        }
      group->pair.functions[other] = g_array_index (pairs, Pair, group->index).functions[other];
      g_array_index (pairs, Pair, group->index) = group->pair;
    }
}

void
pairing_add (GArray *pairs, const Profile *profile, Side side, IdMap *indices)
{
  g_autoptr (GArray) groups = group_functions (profile, side, indices);
  g_autofree bool *are_taken = g_new0 (bool, pairs->len);
  size_t n_functions;
  const FunctionCost *costs = profile_get_functions (profile, &n_functions);

  find_partners (groups, pairs, are_taken, key_by_name_and_module);
  find_partners (groups, pairs, are_taken, key_by_name);
  find_partners (groups, pairs, are_taken, key_by_bare_name);
  find_partners (groups, pairs, are_taken, key_of_process);
  list_pairs (groups, side, pairs);
  for (size_t i = 0; i < n_functions; i++)
    id_map_insert (indices, costs[i].function,
                   g_array_index (groups, Group, id_map_lookup (indices, costs[i].function)).index);
}

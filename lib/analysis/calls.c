#include "lib/analysis/calls.h"

#include <stdlib.h>

typedef struct
{
  NodeId node;
  uint32_t outer;      /* the index of the call that it is made within, or ID_NONE */
  uint32_t n_calls;    /* itself and those within it */
  uint32_t next_place; /* for a call within it */
} Found;

static int
compare_nodes (const void *key, const void *found)
{
  const NodeId a = *(const NodeId *) key;
  const NodeId b = ((const Found *) found)->node;

  return (a > b) - (a < b);
}

/* By node, so outer calls come first. */
static GArray *
find_calls (const CallTree *tree, const uint64_t *node_totals, uint32_t n_nodes, FunctionId function)
{
  const BlockArray *nodes = call_tree_get_nodes (tree);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (Found));

  for (NodeId id = NODE_ROOT + 1; id < n_nodes; id++)
    {
      const CallNode *node = block_array_at (nodes, CallNode, id);

      if (node->function != function || node_totals[id] == 0)
        continue;

      const Found *first = (const Found *) all->data;
      const Found *outer = node->outer_call != ID_NONE && all->len > 0
                               ? bsearch (&node->outer_call, first, all->len, sizeof *first, compare_nodes)
                               : NULL;
      const Found found = { id, outer != NULL ? (uint32_t) (outer - first) : ID_NONE, 1, 0 };

      g_array_append_val (all, found);
    }
  return all;
}

GArray *
calls_list (const CallTree *tree, const uint64_t *node_totals, uint32_t n_nodes, FunctionId function)
{
  g_autoptr (GArray) all = find_calls (tree, node_totals, n_nodes, function);
  GArray *calls = g_array_set_size (g_array_new (FALSE, FALSE, sizeof (NestedCall)), all->len);
  Found *found = (Found *) all->data;
  uint32_t next_outermost = 0;

  for (guint i = all->len; i-- > 0;)
    if (found[i].outer != ID_NONE)
      found[found[i].outer].n_calls += found[i].n_calls;
  for (guint i = 0; i < all->len; i++)
    {
      uint32_t *next = found[i].outer != ID_NONE ? &found[found[i].outer].next_place : &next_outermost;
      const uint32_t place = *next;

      *next += found[i].n_calls;
      found[i].next_place = place + 1;
      g_array_index (calls, NestedCall, place) = (NestedCall){ found[i].node, *next };
    }
  return calls;
}

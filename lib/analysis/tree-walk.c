#include "lib/analysis/tree-walk.h"

void
tree_walk (const uint32_t *parents, uint32_t n_nodes, TreeWalkFunc enter, TreeWalkFunc leave, gpointer data)
{
  g_autofree uint32_t *first_children = g_new (uint32_t, n_nodes);
  g_autofree uint32_t *next_siblings = g_new (uint32_t, n_nodes);
  uint32_t first_root = ID_NONE;

  for (uint32_t node = 0; node < n_nodes; node++)
    first_children[node] = ID_NONE;
  for (uint32_t node = 0; node < n_nodes; node++)
    {
      uint32_t *first = parents[node] == ID_NONE ? &first_root : &first_children[parents[node]];

      next_siblings[node] = *first;
      *first = node;
    }

  for (uint32_t node = first_root; node != ID_NONE;)
    {
      enter (node, data);
      uint32_t next = first_children[node];

      for (; next == ID_NONE && node != ID_NONE; node = parents[node])
        {
          leave (node, data);
          next = next_siblings[node];
        }
      node = next;
    }
}

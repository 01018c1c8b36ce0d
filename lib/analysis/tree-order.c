#include "lib/analysis/tree-order.h"

TreeStep *
tree_order (const GArray *parents)
{
  TreeStep *steps = g_new (TreeStep, parents->len);
  g_autofree uint32_t *rooms = g_new0 (uint32_t, parents->len);
  uint32_t root_room = parents->len;

  /* First count the nodes under each node. */
  for (uint32_t node = parents->len; node-- > 0;)
    if (g_array_index (parents, uint32_t, node) != ID_NONE)
      rooms[g_array_index (parents, uint32_t, node)] += rooms[node] + 1;

  /* Each subtree takes the last free steps in its parent's range. `rooms` then holds the end of each node's
   * free steps. */
  for (uint32_t node = 0; node < parents->len; node++)
    {
      const uint32_t parent = g_array_index (parents, uint32_t, node);
      uint32_t *room = parent != ID_NONE ? &rooms[parent] : &root_room;
      const uint32_t end = *room;

      *room -= rooms[node] + 1;
      steps[*room] = (TreeStep){ node, end };
      rooms[node] = end;
    }
  return steps;
}

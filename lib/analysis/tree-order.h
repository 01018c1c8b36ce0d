/* Puts a tree that is given only as each node's parent in depth-first order, without recursion. To count
 * something once per stack, go through the steps and skip it until the `end` of the step that counted it. Any
 * thread may call it. */
#pragma once

#include "lib/util/id-map.h"

typedef struct
{
  uint32_t node;
  uint32_t end; /* the index of the first later step that is not under this node */
} TreeStep;

/* `parents` holds a uint32_t for each node: an earlier node, or ID_NONE for a root. The caller frees the
 * result, which has a step for each node. */
TreeStep *tree_order (const GArray *parents);

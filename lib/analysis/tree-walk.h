/* Walks trees that are given only as each node's parent, depth first and without recursion: what it
 * takes to count something once per stack. Any thread may call it. */
#pragma once

#include "lib/util/id-map.h"

typedef void (*TreeWalkFunc) (uint32_t node, gpointer data);

/* A root's parent is ID_NONE. `leave` follows everything under the node. */
void
tree_walk (const uint32_t *parents, uint32_t n_nodes, TreeWalkFunc enter, TreeWalkFunc leave, gpointer data);

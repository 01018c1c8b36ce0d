/* The calls of one function, ordered so that those made within a call follow it. Any thread may list them. */
#pragma once

#include "lib/analysis/call-tree.h"

typedef struct
{
  NodeId node;
  uint32_t end; /* the index of the first later call that is not within this one */
} NestedCall;

/* NestedCall for each node of `function` that has a total. The caller frees the array. */
GArray *calls_list (const CallTree *tree, const uint64_t *node_totals, uint32_t n_nodes, FunctionId function);

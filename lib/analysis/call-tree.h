/* The trie of functions that the views use, derived from the stash as it grows, with transforms applied and
 * plumbing folded. One thread at a time updates it; any thread may read the nodes that a profile covers. Node
 * ids are stable, and a parent's id is lower than its children's. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct CallTree CallTree;
typedef uint32_t NodeId;

/* `[Everything]`, which is its own parent. */
#define NODE_ROOT ((NodeId) 0)

typedef struct
{
  NodeId parent;
  FunctionId function;
  NodeId outer_call;          /* the nearest ancestor in the same function, or ID_NONE */
  NodeId next_sibling;        /* or ID_NONE */
  _Atomic NodeId first_child; /* or ID_NONE; newest first, so it may be newer than a profile */
} CallNode;

CallTree *call_tree_new (Recording *recording, const Selection *selection);
CallTree *call_tree_ref (CallTree *self);
void call_tree_unref (CallTree *self);

/* Whether it was made for this recording, these transforms and this folding. */
bool call_tree_fits (const CallTree *self, const Recording *recording, const Selection *selection);

/* Maps the first `n_stacks` stacks to nodes, using the latest symbols. Returns the node of each stack, or
 * ID_NONE where a focus excludes it; valid until the next update. */
const NodeId *call_tree_update (CallTree *self, uint32_t n_stacks);

/* The node for an already mapped stack with `marker` appended as its leaf; ID_NONE where a focus excludes it.
 * Only the updating thread may call it. The results of the last update stay valid. */
NodeId call_tree_add_leaf (CallTree *self, StackId stack, FunctionId marker);

/* The StackEnd of each mapped stack; valid until the next update. */
const uint8_t *call_tree_get_stack_ends (const CallTree *self);

/* All nodes, as CallNode. */
const BlockArray *call_tree_get_nodes (const CallTree *self);

static inline const CallNode *
call_tree_get_node (const CallTree *self, NodeId node)
{
  return block_array_at (call_tree_get_nodes (self), CallNode, node);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CallTree, call_tree_unref)

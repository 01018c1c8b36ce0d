/* Interned call stacks: a trie in a flat array, where a stack is the id of its innermost node.
 * A parent's id is below its children's, so totals are one backward pass and nothing recurses.
 * One thread adds; any thread may read the nodes below a length that it has loaded. */
#pragma once

#include "lib/util/block-array.h"
#include "lib/util/id-map.h"

typedef uint32_t StackId;
typedef uint32_t FrameId;

/* The empty stack, which is its own parent and has no frame. */
#define STACK_ROOT ((StackId) 0)

typedef struct
{
  StackId parent;
  FrameId frame;
} StackNode;

typedef struct StackStash StackStash;

StackStash *stack_stash_new (void);
void stack_stash_free (StackStash *self);

/* The stack that is `parent` calling `frame`. */
StackId stack_stash_intern (StackStash *self, StackId parent, FrameId frame);

/* Appends stacks that are known to be new, without a lookup. Their ids start at the current node count. */
void stack_stash_append_many (StackStash *self, const StackNode *nodes, size_t n_nodes);

/* For warming the cache along a path before interning it. The first prefetches one step; the second then
 * returns the stack that this step probably leads to, or ID_NONE. */
void stack_stash_prefetch (const StackStash *self, StackId parent, FrameId frame);
StackId stack_stash_guess (const StackStash *self, StackId parent, FrameId frame);

/* Frees the lookup index. The next stack_stash_intern() rebuilds it. */
void stack_stash_trim (StackStash *self);

uint32_t stack_stash_get_n_nodes (const StackStash *self);
StackNode stack_stash_get_node (const StackStash *self, StackId stack);

/* All nodes, as StackNode, for passes over them. */
const BlockArray *stack_stash_get_nodes (const StackStash *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StackStash, stack_stash_free)

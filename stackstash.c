#include "stackstash.h"

#include "lib/util/trie-index.h"

struct StackStash
{
  BlockArray nodes;
  TrieIndex index;
};

static StackId
append (StackStash *self, StackId parent, FrameId frame)
{
  const StackNode node = { .parent = parent, .frame = frame };

  return (StackId) block_array_append (&self->nodes, StackNode, node);
}

StackStash *
stack_stash_new (void)
{
  StackStash *self = g_new0 (StackStash, 1);

  block_array_init (&self->nodes, sizeof (StackNode));
  append (self, STACK_ROOT, ID_NONE);
  return self;
}

void
stack_stash_free (StackStash *self)
{
  if (self == NULL)
    return;
  block_array_clear (&self->nodes);
  trie_index_clear (&self->index);
  g_free (self);
}

StackId
stack_stash_intern (StackStash *self, StackId parent, FrameId frame)
{
  const StackId stack = trie_index_claim (&self->index, &self->nodes, parent, frame);

  return stack < block_array_length (&self->nodes) ? stack : append (self, parent, frame);
}

void
stack_stash_append_many (StackStash *self, const StackNode *nodes, size_t n_nodes)
{
  block_array_append_many (&self->nodes, nodes, n_nodes);
}

void
stack_stash_prefetch (const StackStash *self, StackId parent, FrameId frame)
{
  trie_index_prefetch (&self->index, &self->nodes, parent, frame);
}

StackId
stack_stash_guess (const StackStash *self, StackId parent, FrameId frame)
{
  return trie_index_guess (&self->index, &self->nodes, parent, frame);
}

void
stack_stash_trim (StackStash *self)
{
  trie_index_clear (&self->index);
}

uint32_t
stack_stash_get_n_nodes (const StackStash *self)
{
  return (uint32_t) block_array_length (&self->nodes);
}

StackNode
stack_stash_get_node (const StackStash *self, StackId stack)
{
  return *block_array_at (&self->nodes, StackNode, stack);
}

const BlockArray *
stack_stash_get_nodes (const StackStash *self)
{
  return &self->nodes;
}

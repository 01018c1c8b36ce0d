#include "lib/util/trie-index.h"

void
trie_index_clear (TrieIndex *self)
{
  slot_table_clear (&self->table);
  self->n_indexed = 0;
}

uint32_t
trie_index_search (TrieIndex *self, const BlockArray *nodes, uint64_t key)
{
  const uint32_t length = (uint32_t) block_array_length (nodes);
  const uint32_t hash = (uint32_t) hash_u64 (key);
  uint32_t node;

  for (node = MAX (self->n_indexed, 1); node < length; node++)
    {
      const uint64_t new_key = trie_get_key (nodes, node);

      if ((new_key >> 32) + 1 != node)
        slot_table_add (&self->table, (uint32_t) hash_u64 (new_key), node);
    }
  self->n_indexed = length;

  for (uint32_t position = hash; (node = slot_table_next (&self->table, hash, &position)) != ID_NONE;)
    if (trie_get_key (nodes, node) == key)
      return node;
  return length;
}

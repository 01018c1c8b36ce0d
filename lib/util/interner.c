#include "lib/util/interner.h"

#include <string.h>

void
interner_init (Interner *self, size_t item_size)
{
  *self = (Interner){ .n_indexed = 0 };
  block_array_init (&self->items, item_size);
}

void
interner_clear (Interner *self)
{
  block_array_clear (&self->items);
  interner_trim (self);
}

void
interner_trim (Interner *self)
{
  slot_table_clear (&self->table);
  self->n_indexed = 0;
}

uint32_t
interner_append (Interner *self, const void *item)
{
  memcpy (block_array_reserve (&self->items), item, self->items.item_size);
  return (uint32_t) block_array_publish (&self->items, 1);
}

static inline uint32_t
hash_item (const Interner *self, const void *item)
{
  return (uint32_t) hash_bytes (0, item, self->items.item_size);
}

static uint32_t
add_hashed (Interner *self, const void *item, uint32_t hash)
{
  const size_t size = self->items.item_size;
  uint32_t id;

  for (id = self->n_indexed; id < block_array_length (&self->items); id++)
    slot_table_add (&self->table, hash_item (self, block_array_locate (&self->items, id, size)), id);
  self->n_indexed = id;

  for (uint32_t position = hash; (id = slot_table_next (&self->table, hash, &position)) != ID_NONE;)
    if (memcmp (block_array_locate (&self->items, id, size), item, size) == 0)
      return id;

  slot_table_add (&self->table, hash, self->n_indexed++);
  return interner_append (self, item);
}

uint32_t
interner_add (Interner *self, const void *item)
{
  return add_hashed (self, item, hash_item (self, item));
}

/* Each pass prefetches what the next one needs. Until the last pass, `ids` holds the hashes. */
void
interner_add_many (Interner *self, const void *items, size_t n_items, uint32_t *ids)
{
  const size_t size = self->items.item_size;

  for (size_t i = 0; i < n_items; i++)
    {
      ids[i] = hash_item (self, (const char *) items + i * size);
      slot_table_prefetch (&self->table, ids[i]);
    }
  for (size_t i = 0; i < n_items; i++)
    {
      uint32_t position = ids[i];
      const uint32_t likely = slot_table_next (&self->table, ids[i], &position);

      if (likely != ID_NONE)
        __builtin_prefetch (block_array_locate (&self->items, likely, size));
    }
  for (size_t i = 0; i < n_items; i++)
    ids[i] = add_hashed (self, (const char *) items + i * size, ids[i]);
}

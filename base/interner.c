#include "base/interner.h"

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

uint32_t
interner_add (Interner *self, const void *item)
{
  const size_t size = self->items.item_size;
  const uint32_t hash = (uint32_t) hash_bytes (0, item, size);
  uint32_t id;

  for (id = self->n_indexed; id < block_array_length (&self->items); id++)
    slot_table_add (&self->table,
                    (uint32_t) hash_bytes (0, block_array_locate (&self->items, id, size), size), id);
  self->n_indexed = id;

  for (uint32_t position = hash; (id = slot_table_next (&self->table, hash, &position)) != ID_NONE;)
    if (memcmp (block_array_locate (&self->items, id, size), item, size) == 0)
      return id;

  slot_table_add (&self->table, hash, self->n_indexed++);
  return interner_append (self, item);
}

void
interner_prefetch (const Interner *self, const void *item)
{
  slot_table_prefetch (&self->table, (uint32_t) hash_bytes (0, item, self->items.item_size));
}

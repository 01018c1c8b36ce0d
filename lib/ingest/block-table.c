#include "lib/ingest/block-table.h"

#include "lib/util/memory.h"

enum
{
  MIN_SLOTS = 64,
};

void
block_table_clear (BlockTable *self)
{
  g_free (self->slots);
  *self = (BlockTable){ 0 };
}

/* Returns the slot that holds `address`, or the free slot where it would be inserted. */
static inline size_t
find (const BlockTable *self, uint64_t address)
{
  size_t i = block_table_get_home (self, address);

  while (self->slots[i].address != address && self->slots[i].address != 0)
    i = (i + 1) & (self->n_slots - 1);
  return i;
}

static void
grow (BlockTable *self)
{
  const BlockTable old = *self;

  if (old.slots == NULL)
    self->salt = id_pair (g_random_int (), g_random_int ());
  self->n_slots = MAX (old.n_slots * 2, MIN_SLOTS);
  self->slots = memory_new_table (self->n_slots, sizeof (Block));
  for (size_t i = 0; old.slots != NULL && i < old.n_slots; i++)
    if (old.slots[i].address != 0)
      self->slots[find (self, old.slots[i].address)] = old.slots[i];
  g_free (old.slots);
}

bool
block_table_insert (BlockTable *self, const Block *block, Block *old)
{
  Block *slot;

  if (G_UNLIKELY (self->n_used >= self->n_slots / 2))
    grow (self);
  slot = &self->slots[find (self, block->address)];
  *old = *slot;
  *slot = *block;
  self->n_used += old->address == 0;
  return old->address != 0;
}

bool
block_table_remove (BlockTable *self, uint64_t address, Block *old)
{
  const size_t mask = self->n_slots - 1;
  size_t gap;

  if (self->slots == NULL)
    return false;
  gap = find (self, address);
  if (self->slots[gap].address == 0)
    return false;
  *old = self->slots[gap];
  self->n_used--;

  /* Backward-shift deletion: move up each later block that a lookup could not reach across the gap. */
  for (size_t i = (gap + 1) & mask; self->slots[i].address != 0; i = (i + 1) & mask)
    if (((i - block_table_get_home (self, self->slots[i].address)) & mask) >= ((i - gap) & mask))
      {
        self->slots[gap] = self->slots[i];
        gap = i;
      }
  self->slots[gap].address = 0;
  return true;
}

/* An open-addressed table of ids by their 32-bit hashes, for items that are kept elsewhere: the caller
 * compares the candidates. A zeroed struct is an empty table. Use it from one thread. */
#pragma once

#include "lib/util/id-map.h"

typedef struct
{
  uint32_t hash;
  uint32_t id_plus_one; /* 0 in a free slot */
} Slot;

typedef struct
{
  Slot *slots;
  uint32_t mask;
  uint32_t n_used;
} SlotTable;

void slot_table_clear (SlotTable *self);
void slot_table_add (SlotTable *self, uint32_t hash, uint32_t id);

/* Iterates over the ids with this hash; start with `*position` set to `hash`. ID_NONE at the end. */
static inline uint32_t
slot_table_next (const SlotTable *self, uint32_t hash, uint32_t *position)
{
  while (self->slots != NULL)
    {
      const Slot slot = self->slots[(*position)++ & self->mask];

      if (slot.hash == hash || slot.id_plus_one == 0)
        return slot.id_plus_one - 1;
    }
  return ID_NONE;
}

static inline void
slot_table_prefetch (const SlotTable *self, uint32_t hash)
{
  if (self->slots != NULL)
    __builtin_prefetch (&self->slots[hash & self->mask]);
}

#include "lib/util/slot-table.h"

#include "lib/util/memory.h"

void
slot_table_clear (SlotTable *self)
{
  g_free (self->slots);
  *self = (SlotTable){ 0 };
}

static void
put_slot (SlotTable *self, Slot slot)
{
  uint32_t i = slot.hash & self->mask;

  while (self->slots[i].id_plus_one != 0)
    i = (i + 1) & self->mask;
  self->slots[i] = slot;
}

static void
grow (SlotTable *self)
{
  g_autofree Slot *old = self->slots;
  const size_t n_old = old != NULL ? (size_t) self->mask + 1 : 0;

  if (self->mask == UINT32_MAX)
    g_error ("too many items for 32-bit ids");
  self->mask = MAX (self->mask << 1 | 1, 255);
  self->slots = memory_new_table ((size_t) self->mask + 1, sizeof *self->slots);
  for (size_t i = 0; i < n_old; i++)
    if (old[i].id_plus_one != 0)
      put_slot (self, old[i]);
}

void
slot_table_add (SlotTable *self, uint32_t hash, uint32_t id)
{
  if (G_UNLIKELY (++self->n_used > self->mask - self->mask / 4))
    grow (self);
  put_slot (self, (Slot){ hash, id + 1 });
}

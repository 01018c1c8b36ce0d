#include "lib/util/id-map.h"

#include <string.h>

#include "lib/util/memory.h"

uint64_t
hash_bytes (uint64_t hash, const void *bytes, size_t size)
{
  const char *at = bytes;
  uint64_t word;

  for (; size >= sizeof word; at += sizeof word, size -= sizeof word)
    {
      memcpy (&word, at, sizeof word);
      hash = hash_u64 (hash + word) + 1;
    }
  for (word = size; size > 0; size--)
    word = word << 8 | (uint8_t) *at++;
  return hash_u64 (hash + word) + 1;
}

void
id_map_clear (IdMap *self)
{
  g_free (self->slots);
  *self = (IdMap){ 0 };
}

static IdSlot *
find_slot (const IdMap *self, uint64_t key)
{
  size_t i = hash_u64 (key) & self->mask;

  while (self->slots[i].id_plus_one != 0 && self->slots[i].key != key)
    i = (i + 1) & self->mask;
  return &self->slots[i];
}

static void
grow (IdMap *self)
{
  const size_t n_slots = MAX (16, 2 * (self->mask + 1));
  const IdMap larger = {
    .slots = memory_new_table (n_slots, sizeof (IdSlot)),
    .mask = n_slots - 1,
    .n_used = self->n_used,
  };

  for (size_t i = 0; self->slots != NULL && i <= self->mask; i++)
    if (self->slots[i].id_plus_one != 0)
      *find_slot (&larger, self->slots[i].key) = self->slots[i];
  g_free (self->slots);
  *self = larger;
}

void
id_map_insert (IdMap *self, uint64_t key, uint32_t id)
{
  IdSlot *slot;

  if (self->slots == NULL || self->n_used >= self->mask - self->mask / 3)
    grow (self);
  slot = find_slot (self, key);
  self->n_used += slot->id_plus_one == 0;
  *slot = (IdSlot){ .key = key, .id_plus_one = id + 1 };
}

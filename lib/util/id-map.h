/* An open-addressed map from a 64-bit key to a 32-bit id, for paths where GHashTable's boxing and
 * indirect calls would dominate. A zeroed struct is an empty map. Use it from one thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define ID_NONE UINT32_MAX

typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t key;
  uint32_t id_plus_one; /* 0 in a free slot */
} IdSlot;

typedef struct
{
  IdSlot *slots;
  size_t mask;
  size_t n_used;
} IdMap;

void id_map_clear (IdMap *self);

/* Adds the key, or replaces its id. `id` is not ID_NONE. */
void id_map_insert (IdMap *self, uint64_t key, uint32_t id);

static inline uint64_t
id_pair (uint32_t high, uint32_t low)
{
  return (uint64_t) high << 32 | low;
}

static inline uint64_t
hash_u64 (uint64_t key)
{
  key = (key ^ key >> 32) * 0x9e3779b97f4a7c15U;
  return key ^ key >> 29;
}

/* Mixes `bytes` into `hash`. */
uint64_t hash_bytes (uint64_t hash, const void *bytes, size_t size);

/* ID_NONE if the key is not there. */
static inline uint32_t
id_map_lookup (const IdMap *self, uint64_t key)
{
  if (self->slots == NULL)
    return ID_NONE;
  for (size_t i = hash_u64 (key) & self->mask;; i = (i + 1) & self->mask)
    if (self->slots[i].id_plus_one == 0 || self->slots[i].key == key)
      return self->slots[i].id_plus_one - 1;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (IdMap, id_map_clear)

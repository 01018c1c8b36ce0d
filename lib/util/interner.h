/* A block array without duplicates. Items are compared bytewise, so padding must be zeroed. Add from one
 * thread or under a lock; any thread may read, as in block-array.h. */
#pragma once

#include "lib/util/block-array.h"
#include "lib/util/slot-table.h"

typedef struct
{
  BlockArray items;
  SlotTable table;
  uint32_t n_indexed; /* later items are added to `table` at the next lookup */
} Interner;

void interner_init (Interner *self, size_t item_size);
void interner_clear (Interner *self);

/* The index of the item, appended if it is new. */
uint32_t interner_add (Interner *self, const void *item);

/* interner_add() for an array of items; faster than one at a time. */
void interner_add_many (Interner *self, const void *items, size_t n_items, uint32_t *ids);

/* Appends the item without checking for a duplicate. */
uint32_t interner_append (Interner *self, const void *item);

/* Frees the lookup table. The next interner_add() rebuilds it. */
void interner_trim (Interner *self);

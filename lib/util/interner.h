/* A block array whose items are distinct by their bytes, so padding must be zeroed. Adding needs one
 * thread or a lock; reading is as for the array. */
#pragma once

#include "lib/util/block-array.h"
#include "lib/util/slot-table.h"

typedef struct
{
  BlockArray items;
  SlotTable table;
  uint32_t n_indexed; /* the items after these enter the table at the next search */
} Interner;

void interner_init (Interner *self, size_t item_size);
void interner_clear (Interner *self);

/* The index of the item, appended if it is new. */
uint32_t interner_add (Interner *self, const void *item);

/* The same for an array of items, in less time for each. */
void interner_add_many (Interner *self, const void *items, size_t n_items, uint32_t *ids);

/* Appends it without looking for it first. */
uint32_t interner_append (Interner *self, const void *item);

/* Frees what only interner_add() needs. Adding again builds it anew. */
void interner_trim (Interner *self);

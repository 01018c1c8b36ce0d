/* An array that only grows, in fixed blocks, so that its items never move. One thread appends.
 * Any thread may read the items below a length that it has loaded, without a lock. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>

enum
{
  BLOCK_SHIFT = 14,
  BLOCK_ITEMS = 1 << BLOCK_SHIFT, /* in a block of small items */

  /* Larger items get shorter blocks. Otherwise a few rows in each table of a recording would reserve more
   * memory than a small board has. */
  MAX_SMALL_ITEM_BYTES = 24,
  SHORT_BLOCK_SHIFT = 11,
};

typedef struct
{
  _Atomic (char **) blocks;
  _Atomic size_t length;
  size_t item_size;
  size_t n_blocks;
  char *spare; /* blocks that were allocated ahead */
  size_t n_spare;
  GSList *allocations; /* includes old block directories, which a reader may still use */
} BlockArray;

void block_array_init (BlockArray *self, size_t item_size);
void block_array_clear (BlockArray *self);
void block_array_add_block (BlockArray *self);

static inline unsigned int
block_shift_for (size_t item_size)
{
  return item_size <= MAX_SMALL_ITEM_BYTES ? BLOCK_SHIFT : SHORT_BLOCK_SHIFT;
}

static inline size_t
block_array_length (const BlockArray *self)
{
  return atomic_load_explicit (&self->length, memory_order_acquire);
}

static inline void *
block_array_locate (const BlockArray *self, size_t index, size_t item_size)
{
  char *const *blocks = atomic_load_explicit (&self->blocks, memory_order_acquire);
  const unsigned int shift = block_shift_for (item_size);

  return blocks[index >> shift] + (index & ((1U << shift) - 1)) * item_size;
}

/* A pointer to an item. Small items are contiguous up to the next multiple of BLOCK_ITEMS. */
#define block_array_at(self, Type, index) ((Type *) block_array_locate (self, index, sizeof (Type)))

/* Room for the next item, which readers see after block_array_publish(). */
static inline void *
block_array_reserve (BlockArray *self)
{
  const size_t index = atomic_load_explicit (&self->length, memory_order_relaxed);

  if (G_UNLIKELY (index >> block_shift_for (self->item_size) == self->n_blocks))
    block_array_add_block (self);
  return block_array_locate (self, index, self->item_size);
}

/* How many items fit in the room that block_array_reserve() gives. */
static inline size_t
block_array_get_room (const BlockArray *self)
{
  const size_t n_items = (size_t) 1 << block_shift_for (self->item_size);

  return n_items - (atomic_load_explicit (&self->length, memory_order_relaxed) & (n_items - 1));
}

/* Returns the index of the first item. */
static inline size_t
block_array_publish (BlockArray *self, size_t n_items)
{
  const size_t index = atomic_load_explicit (&self->length, memory_order_relaxed);

  atomic_store_explicit (&self->length, index + n_items, memory_order_release);
  return index;
}

void block_array_append_many (BlockArray *self, const void *items, size_t n_items);

#define block_array_append(self, Type, value)                                                                \
  ((void) (*(Type *) block_array_reserve (self) = (value)), block_array_publish (self, 1))

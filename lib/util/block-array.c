#include "lib/util/block-array.h"

#include <stdbool.h>
#include <string.h>

#include "lib/util/memory.h"

enum
{
  /* Beyond this size an array grows in slabs this large, whose huge pages avoid most page faults. */
  SLAB_BYTES = 8 << 20,
};

void
block_array_init (BlockArray *self, size_t item_size)
{
  *self = (BlockArray){ .item_size = item_size };
}

void
block_array_clear (BlockArray *self)
{
  g_slist_free_full (self->allocations, g_free);
  block_array_init (self, self->item_size);
}

static void *
own (BlockArray *self, void *memory)
{
  self->allocations = g_slist_prepend (self->allocations, memory);
  return memory;
}

void
block_array_add_block (BlockArray *self)
{
  const size_t block_size = self->item_size << block_shift_for (self->item_size);
  char **blocks = self->blocks;

  /* The directory is full whenever its length is 0 or a power of two. */
  if ((self->n_blocks & (self->n_blocks - 1)) == 0)
    {
      char **larger = own (self, g_new (char *, MAX (1, 2 * self->n_blocks)));

      if (self->n_blocks > 0)
        memcpy (larger, blocks, self->n_blocks * sizeof *blocks);
      blocks = larger;
      atomic_store_explicit (&self->blocks, blocks, memory_order_release);
    }

  if (self->n_spare == 0)
    {
      const bool is_large = self->n_blocks * block_size >= SLAB_BYTES;

      /* Most arrays never fill their first block. */
      self->n_spare = is_large ? MAX (SLAB_BYTES / block_size, 1) : 1;
      self->spare = own (self, is_large || self->n_blocks == 0 ? memory_new_slab (self->n_spare * block_size)
                                                               : memory_new_array (1, block_size));
    }
  blocks[self->n_blocks++] = self->spare;
  self->spare += block_size;
  self->n_spare--;
}

void
block_array_append_many (BlockArray *self, const void *items, size_t n_items)
{
  for (size_t done = 0, n_fitting; done < n_items; done += n_fitting)
    {
      n_fitting = MIN (n_items - done, block_array_get_room (self));
      memcpy (block_array_reserve (self), (const char *) items + done * self->item_size,
              n_fitting * self->item_size);
      block_array_publish (self, n_fitting);
    }
}

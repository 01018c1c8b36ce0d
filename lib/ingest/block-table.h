/* A hash table of the live blocks of one heap, by address. A zeroed struct is an empty table. Use it from one
 * thread. */
#pragma once

#include <stdbool.h>

#include "lib/util/id-map.h"

typedef struct
{
  uint64_t address; /* never 0 */
  uint64_t size;
  uint32_t site; /* the table does not interpret `site` and `row` */
  uint32_t row;
} Block;

typedef struct
{
  Block *slots; /* the address of a free slot is 0 */
  size_t n_slots;
  size_t n_used;
  uint64_t salt; /* so that input cannot choose addresses that collide */
} BlockTable;

void block_table_clear (BlockTable *self);

/* Each returns true if the table had a block at that address, and stores that block in `old`. */
bool block_table_insert (BlockTable *self, const Block *block, Block *old);
bool block_table_remove (BlockTable *self, uint64_t address, Block *old);

static inline size_t
block_table_get_home (const BlockTable *self, uint64_t address)
{
  return hash_u64 (address ^ self->salt) & (self->n_slots - 1);
}

/* Always inlined: otherwise GCC finds that the function has no side effects and drops the call. */
static inline __attribute__ ((always_inline)) void
block_table_prefetch (const BlockTable *self, uint64_t address)
{
  if (self->slots != NULL)
    __builtin_prefetch (&self->slots[block_table_get_home (self, address)], 1);
}

/* A copy of a range of a binary's file that is read a block at a time, on demand. Blocks that were never read
 * take no memory. Use it from one thread. */
#pragma once

#include "lib/symbols/binary.h"

typedef struct
{
  Binary *binary;
  uint64_t offset; /* in the file */
  size_t size;
  uint8_t *bytes;
  bool *has_block;
} LazyRange;

/* Empty if the file lacks some of the bytes, or they are more than INT32_MAX. */
LazyRange lazy_range_init (Binary *binary, uint64_t offset, uint64_t size);
void lazy_range_clear (LazyRange *self);

/* Makes `size` bytes valid from `start` on, or as many as the range has. False if they cannot be read. */
bool lazy_range_read (LazyRange *self, uint64_t start, size_t size);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (LazyRange, lazy_range_clear)

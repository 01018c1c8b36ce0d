#include "lib/unwind/lazy-range.h"

#include "lib/util/memory.h"

enum
{
  BLOCK_BYTES = 16 << 10,
};

LazyRange
lazy_range_init (Binary *binary, uint64_t offset, uint64_t size)
{
  uint8_t last;
  uint8_t *bytes = NULL;

  if (size == 0 || size > INT32_MAX || binary_read (binary, offset + size - 1, &last, 1) != 1 ||
      (bytes = g_try_malloc (size)) == NULL)
    return (LazyRange){ 0 };
  return (LazyRange){ binary, offset, size, bytes, g_new0 (bool, size / BLOCK_BYTES + 1) };
}

void
lazy_range_clear (LazyRange *self)
{
  memory_discard (self->bytes, self->size);
  g_free (self->bytes);
  g_free (self->has_block);
}

bool
lazy_range_read (LazyRange *self, uint64_t start, size_t size)
{
  if (start >= self->size)
    return false;
  for (size_t at = start - start % BLOCK_BYTES; at < MIN (start + size, self->size); at += BLOCK_BYTES)
    {
      const size_t n_bytes = MIN (BLOCK_BYTES, self->size - at);

      if (!self->has_block[at / BLOCK_BYTES] &&
          binary_read (self->binary, self->offset + at, self->bytes + at, n_bytes) != n_bytes)
        return false;
      self->has_block[at / BLOCK_BYTES] = true;
    }
  return true;
}

#include "lib/unwind/code-cache.h"

#include <string.h>

#include "lib/util/id-map.h"

enum
{
  PAGE_BYTES = 4096,
  N_PAGES = 256,
};

typedef struct
{
  const Binary *binary;
  uint64_t offset;
  size_t size;
  uint8_t bytes[PAGE_BYTES];
} CodePage;

struct CodeCache
{
  CodePage pages[N_PAGES]; /* direct-mapped */
};

CodeCache *
code_cache_new (void)
{
  return g_new0 (CodeCache, 1);
}

size_t
code_cache_read (CodeCache *self, Binary *binary, uint64_t offset, void *bytes, size_t size)
{
  const size_t at = offset % PAGE_BYTES;
  CodePage *page = &self->pages[hash_u64 (offset / PAGE_BYTES + (uintptr_t) binary) % N_PAGES];

  if (size <= PAGE_BYTES - at && (page->binary != binary || page->offset != offset - at))
    {
      page->binary = binary;
      page->offset = offset - at;
      page->size = binary_read (binary, page->offset, page->bytes, PAGE_BYTES);
    }
  if (at + size > page->size)
    return binary_read (binary, offset, bytes, size);
  memcpy (bytes, page->bytes + at, size);
  return size;
}

#include "base/memory.h"

#include <glib.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum
{
  LEAST_POPULATED_BYTES = 32 << 10,
  HUGE_PAGE_BYTES = 2 << 20,
};

/* Only advice: an older kernel refuses it. */
static void
advise (void *memory, size_t size, size_t alignment, int advice)
{
  const size_t lead = -(uintptr_t) memory % alignment;

  if (size >= lead + alignment)
    madvise ((char *) memory + lead, (size - lead) / alignment * alignment, advice);
}

void *
memory_new_slab (size_t size)
{
  void *memory = NULL;

  if (size < HUGE_PAGE_BYTES || posix_memalign (&memory, HUGE_PAGE_BYTES, size) != 0)
    return g_malloc (MAX (size, 1));
  advise (memory, size, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return memory;
}

void *
memory_new_array (size_t n_items, size_t item_size)
{
  size_t size;

  if (!g_size_checked_mul (&size, n_items, item_size))
    g_error ("%zu items of %zu bytes do not fit in memory", n_items, item_size);

  void *memory = memory_new_slab (size);

  if (size >= LEAST_POPULATED_BYTES)
    advise (memory, size, (size_t) sysconf (_SC_PAGESIZE), MADV_POPULATE_WRITE);
  return memory;
}

void *
memory_new_table (size_t n_items, size_t item_size)
{
  return memset (memory_new_array (n_items, item_size), 0, n_items * item_size);
}

void
memory_discard (void *memory, size_t size)
{
  advise (memory, size, (size_t) sysconf (_SC_PAGESIZE), MADV_DONTNEED);
}

void
memory_give_back (void)
{
#ifdef __GLIBC__
  malloc_trim (0);
#endif
}

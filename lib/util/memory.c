#include "lib/util/memory.h"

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
  SCARCE_BYTES = 256 << 20,
};

/* The number after `label` in a file, times `unit`. UINT64_MAX where there is none, as for "unlimited". */
static uint64_t
read_limit (const char *path, const char *label, uint64_t unit)
{
  g_autofree char *text = NULL;
  const char *line = g_file_get_contents (path, &text, NULL, NULL) ? strstr (text, label) : NULL;
  const uint64_t limit = line != NULL ? g_ascii_strtoull (line + strlen (label), NULL, 10) : 0;

  return limit > 0 ? limit * unit : UINT64_MAX;
}

/* glibc's getrlimit() needs Linux 2.6.36. */
uint64_t
memory_read_address_limit (void)
{
  return read_limit ("/proc/self/limits", "Max address space", 1);
}

uint64_t
memory_read_data_limit (void)
{
  return read_limit ("/proc/self/limits", "Max data size", 1);
}

/* The commit limit counts in every mode of overcommit, since the default mode too refuses large reservations
 * on a small machine. */
static uint64_t
read_reserve_limit (void)
{
  const uint64_t address_space = memory_read_address_limit ();
  const uint64_t data = memory_read_data_limit ();
  const uint64_t commit = read_limit ("/proc/meminfo", "CommitLimit:", 1 << 10);

  return MIN (MIN (address_space, data), commit);
}

uint64_t
memory_get_reserve_limit (void)
{
  static _Atomic uint64_t limit;

  if (limit == 0)
    limit = read_reserve_limit ();
  return limit;
}

bool
memory_is_scarce (void)
{
  return memory_get_reserve_limit () < SCARCE_BYTES;
}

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

  /* Aligning reserves another huge page. */
  if (size < HUGE_PAGE_BYTES || memory_is_scarce () || posix_memalign (&memory, HUGE_PAGE_BYTES, size) != 0)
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

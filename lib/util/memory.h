/* Allocates large arrays, to be freed with g_free(). Any thread may call these. Page faults cost much more
 * than filling the pages, above all in a virtual machine, so memory that will all be used is prefaulted, in
 * huge pages if it is large. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How much address space this process can reserve: the least of RLIMIT_AS, RLIMIT_DATA and the kernel's
 * CommitLimit. Read once and cached. */
uint64_t memory_get_reserve_limit (void);

/* Whether the reserve limit is too low to trade memory for speed. */
bool memory_is_scarce (void);

/* For memory that is about to be filled. */
void *memory_new_array (size_t n_items, size_t item_size);

/* The same, zeroed. */
void *memory_new_table (size_t n_items, size_t item_size);

/* For memory that fills slowly: its pages are not prefaulted. */
void *memory_new_slab (size_t size);

/* Prefetches each CPU cache line that holds some of these bytes. */
static inline void
memory_prefetch (const void *memory, size_t size)
{
  const size_t line_bytes = 64;

  for (size_t at = 0; at < size; at += line_bytes)
    __builtin_prefetch ((const char *) memory + at);
  __builtin_prefetch ((const char *) memory + size - 1);

  /* GCC drops the calls of a function that does nothing but prefetch. */
  __asm__ volatile("");
}

/* Releases the pages of a buffer that will not be read again, but that a library owns and frees later. */
void memory_discard (void *memory, size_t size);

/* Returns freed memory to the system. glibc otherwise keeps it in the arena of the allocating thread. */
void memory_give_back (void);

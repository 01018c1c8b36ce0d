/* Large amounts of memory. Any thread may call these.
 *
 * A page fault costs as much as filling its page many times over, and more still in a virtual machine. So
 * what will all be used is asked for at once, in huge pages where it is large. Free the results with
 * g_free(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that this process could reserve, even if it touched none of it: the least of its limits on address
 * space and data, and of the kernel's limit under strict overcommit. It is read once. */
uint64_t memory_get_reserve_limit (void);

/* Whether that is so little that no memory should be reserved for the sake of speed. */
bool memory_is_scarce (void);

/* For memory that is about to be filled. */
void *memory_new_array (size_t n_items, size_t item_size);

/* The same, zeroed. */
void *memory_new_table (size_t n_items, size_t item_size);

/* For memory that fills slowly: it takes room only as it is used. */
void *memory_new_slab (size_t size);

/* Returns the pages of bytes that will not be read again, but that a library holds and will free. */
void memory_discard (void *memory, size_t size);

/* Returns freed memory to the system. What another thread allocated is otherwise kept for that thread. */
void memory_give_back (void);

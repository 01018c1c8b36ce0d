/* A binary heap in an array that the caller owns, with the item that precedes all others at index 0. The
 * functions are always inlined, so `precedes` and `item_size` cost nothing. Use a heap from one thread. */
#pragma once

#include <stdbool.h>
#include <string.h>

typedef bool (*PrecedesFunc) (const void *a, const void *b);

/* Adds `item` to a heap of `length` items, which has room for one more. */
static inline __attribute__ ((always_inline)) void
min_heap_push (void *heap, size_t length, const void *item, size_t item_size, PrecedesFunc precedes)
{
  char *items = heap;
  size_t at = length;

  for (; at > 0 && precedes (item, items + (at - 1) / 2 * item_size); at = (at - 1) / 2)
    memcpy (items + at * item_size, items + (at - 1) / 2 * item_size, item_size);
  memcpy (items + at * item_size, item, item_size);
}

/* Replaces the first item with `item`, which lies outside the heap. To remove the first, shorten the heap
 * and pass what was its last item. */
static inline __attribute__ ((always_inline)) void
min_heap_replace_top (void *heap, size_t length, const void *item, size_t item_size, PrecedesFunc precedes)
{
  char *items = heap;
  size_t at = 0;

  for (size_t child = 1; child < length; at = child, child = 2 * at + 1)
    {
      if (child + 1 < length && precedes (items + (child + 1) * item_size, items + child * item_size))
        child++;
      if (!precedes (items + child * item_size, item))
        break;
      memcpy (items + at * item_size, items + child * item_size, item_size);
    }
  memcpy (items + at * item_size, item, item_size);
}

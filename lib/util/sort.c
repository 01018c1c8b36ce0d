#include "lib/util/sort.h"

#include <stdbool.h>
#include <string.h>

#include "lib/util/memory.h"

enum
{
  DIGIT_BITS = 9,
  N_DIGITS = 1 << DIGIT_BITS,
};

static uint64_t
key_at (const char *item)
{
  uint64_t key;

  memcpy (&key, item, sizeof key);
  return key;
}

static void
sort_by_digit (const char *from, char *to, size_t n_items, size_t item_size, uint32_t shift)
{
  size_t starts[N_DIGITS + 1] = { 0 };

  for (size_t i = 0; i < n_items; i++)
    starts[(key_at (from + i * item_size) >> shift) % N_DIGITS + 1]++;
  for (size_t digit = 1; digit < N_DIGITS; digit++)
    starts[digit] += starts[digit - 1];
  for (size_t i = 0; i < n_items; i++, from += item_size)
    {
      char *item = to + starts[(key_at (from) >> shift) % N_DIGITS]++ * item_size;

      /* Copy word by word: a real memcpy() call would dominate the loop. */
      for (size_t at = 0; at < item_size; at += sizeof (uint32_t))
        memcpy (item + at, from + at, sizeof (uint32_t));
    }
}

void
sort_by_leading_u64 (GArray *array)
{
  const size_t item_size = g_array_get_element_size (array);
  char *from = array->data;
  uint64_t varying = 0;
  bool is_sorted = true;

  g_return_if_fail (item_size % sizeof (uint32_t) == 0);

  for (size_t i = 1; i < array->len; i++)
    {
      varying |= key_at (from + i * item_size) ^ key_at (from);
      is_sorted &= key_at (from + (i - 1) * item_size) <= key_at (from + i * item_size);
    }
  if (is_sorted)
    return;

  g_autofree char *spare = memory_new_array (array->len, item_size);

  for (uint32_t shift = 0; shift < 64; shift += DIGIT_BITS)
    if ((varying >> shift) % N_DIGITS != 0)
      {
        char *to = from == spare ? array->data : spare;

        sort_by_digit (from, to, array->len, item_size, shift);
        from = to;
      }
  if (from != array->data)
    memcpy (array->data, from, array->len * item_size);
}

guint
sorted_count_up_to (const GArray *array, uint64_t key)
{
  const size_t item_size = g_array_get_element_size ((GArray *) array);
  guint low = 0;

  /* The loop has no branch on the keys, since the processor could not predict it. */
  for (guint length = array->len; length > 1; length -= length / 2)
    low += key_at (array->data + (low + length / 2) * item_size) <= key ? length / 2 : 0;
  return low + (array->len > 0 && key_at (array->data + low * item_size) <= key);
}

#include "tests/support/testing.h"

#include "lib/util/sort.h"

typedef struct
{
  uint64_t key;
  uint64_t order;
} Item;

static int
compare_items (gconstpointer a, gconstpointer b)
{
  return (((const Item *) a)->key > ((const Item *) b)->key) -
         (((const Item *) a)->key < ((const Item *) b)->key);
}

START_TEST (it_agrees_with_glibs_stable_sort)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (5);

  for (uint32_t bits = 0; bits < 64; bits++)
    {
      g_autoptr (GArray) ours = g_array_new (FALSE, FALSE, sizeof (Item));
      g_autoptr (GArray) theirs = NULL;

      for (uint64_t i = 0; i < 1 + bits * 20; i++)
        {
          const Item item = { id_pair (g_rand_int (random), g_rand_int (random)) >> bits << bits % 3 * 9, i };

          g_array_append_val (ours, item);
        }
      theirs = g_array_copy (ours);
      sort_by_leading_u64 (ours);
      g_array_sort (theirs, compare_items);
      ck_assert (memcmp (ours->data, theirs->data, ours->len * sizeof (Item)) == 0);
      for (guint i = 0; i < ours->len; i += 1 + bits % 12)
        {
          const uint64_t key = g_array_index (ours, Item, i).key - i % 2;
          guint count = 0;

          while (count < ours->len && g_array_index (ours, Item, count).key <= key)
            count++;
          ck_assert_uint_eq (sorted_count_up_to (ours, key), count);
        }
    }
}
END_TEST

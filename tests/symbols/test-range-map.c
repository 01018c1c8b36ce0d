#include "lib/symbols/range-map.h"
#include "tests/support/testing.h"

enum
{
  N_ADDRESSES = 300,
};

START_TEST (the_range_added_last_wins_as_paint_would)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (int round = 0; round < 200; round++)
    {
      g_auto (RangeMap) map = { 0 };
      uint32_t painted[N_ADDRESSES];

      memset (painted, 0xff, sizeof painted);
      for (uint32_t id = 0; id < 60; id++)
        {
          const int start = g_rand_int_range (random, 0, N_ADDRESSES - 60);
          const int end = start + g_rand_int_range (random, 0, round % 60 + 1);

          range_map_add (&map, start, end, id);
          for (int at = start; at < end; at++)
            painted[at] = id;

          /* Look up every address after each 20 additions. */
          for (int at = 0; id % 20 == 19 && at < N_ADDRESSES; at++)
            if (range_map_lookup (&map, at) != painted[at])
              ck_abort_msg ("round %d, address %d", round, at);
        }
    }
}
END_TEST

START_TEST (a_range_stops_at_the_top_of_the_addresses)
{
  g_auto (RangeMap) map = { 0 };

  ck_assert_uint_eq (range_map_lookup (&map, 0), ID_NONE);
  range_map_add (&map, UINT64_MAX - 8, range_end (UINT64_MAX - 8, 100), 7);
  ck_assert_uint_eq (range_map_lookup (&map, UINT64_MAX - 1), 7);
  ck_assert_uint_eq (range_map_lookup (&map, 5), ID_NONE);
}
END_TEST

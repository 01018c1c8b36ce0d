#include "tests/support/testing.h"

static void
check_weights_that_vary_from (size_t first_varied)
{
  const size_t length = 4 * BLOCK_ITEMS + 5;
  Samples *samples = samples_new (&(KindInfo){ .name = "k", .unit = UNIT_EVENTS, .flags = KIND_HAS_WEIGHT });
  size_t n_right = 0;

  for (size_t i = 0; i < length; i++)
    samples_append (samples, &(Sample){ .weight = i < first_varied ? 7 : i + 8 }, 1, NULL);
  for (size_t i = 0; i < length; i++)
    {
      const uint64_t expected = i < first_varied ? 7 : i + 8;
      const SampleRun run = samples_get_run (samples, i - i % BLOCK_ITEMS, length);

      n_right += samples_get (samples, i).weight == expected && run.weights[i % BLOCK_ITEMS] == expected;
    }
  ck_assert_uint_eq (n_right, length);
  samples_free (samples);
}

START_TEST (weights_are_kept_wherever_they_begin_to_vary)
{
  static const size_t places[] = {
    0, 1, BLOCK_ITEMS - 1, BLOCK_ITEMS, BLOCK_ITEMS + 1, 3 * BLOCK_ITEMS, 3 * BLOCK_ITEMS + 9, SIZE_MAX
  };

  for (size_t i = 0; i < G_N_ELEMENTS (places); i++)
    check_weights_that_vary_from (places[i]);
}
END_TEST

START_TEST (weights_read_in_their_units)
{
  const KindInfo fractions = { .unit = UNIT_SAMPLES, .scale = 1000 };
  g_autofree char *exact = kind_print_weight (&fractions, 12050);
  g_autofree char *time = kind_describe_weight (&kind_io, 3200000000);
  g_autofree char *count = kind_describe_weight (&kind_cpu, 1204);
  g_autofree char *one = kind_describe_weight (&(KindInfo){ .unit = UNIT_EVENTS }, 1);
  g_autofree char *foreign = kind_describe_weight (&(KindInfo){ .unit = "misses" }, 1);

  ck_assert_str_eq (exact, "12.05");
  ck_assert_str_eq (time, "3.20 s");
  ck_assert_str_eq (count, "1,204 samples");
  ck_assert_str_eq (one, "1 event");
  ck_assert_str_eq (foreign, "1 misses");
}
END_TEST

TEST_MAIN (weights_are_kept_wherever_they_begin_to_vary, weights_read_in_their_units)

/* CPython's line tables and published offsets, as damaged memory may give them. */
#include "lib/runtimes/python/layout.h"
#include "lib/runtimes/python/lines.h"
#include "tests/support/testing.h"

START_TEST (any_line_table_gives_ordered_ranges_that_can_be_found)
{
  static const uint32_t versions[] = { PYTHON_3_9, PYTHON_3_10, PYTHON_3_11 };
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (uint32_t i = 0; i < 3000; i++)
    {
      const size_t size = g_rand_int_range (random, 0, 40);
      g_autofree uint8_t *table = g_malloc (size);

      for (size_t k = 0; k < size; k++)
        table[k] = (uint8_t) g_rand_int (random);

      g_autoptr (GArray) ranges =
          python_lines_decode (versions[i % 3], table, size, g_rand_int (random) >> i % 32);
      uint32_t start = 0;

      for (guint k = 0; k < ranges->len; k++)
        {
          const PythonLineRange range = g_array_index (ranges, PythonLineRange, k);

          ck_assert (range.end > start && python_lines_find (ranges, start) == range.line &&
                     python_lines_find (ranges, range.end - 1) == range.line);
          start = range.end;
        }
      ck_assert_uint_eq (python_lines_find (ranges, start), 0);
    }
}
END_TEST

START_TEST (published_offsets_are_taken_only_if_they_fit)
{
  const uint32_t version = PYTHON_3_13 | 0xf0;
  const size_t thread_id_word = 24;
  uint64_t words[PYTHON_PUBLISHED_WORDS] = { [1] = version, [41] = 96, [44] = 16 };
  PythonLayout layout;

  ck_assert (python_layout_init (&layout, version, 0));
  ck_assert (!python_layout_take_published (&layout, words));
  memcpy (words, "xdebugpy", sizeof *words);
  words[thread_id_word] = 152;
  ck_assert (python_layout_take_published (&layout, words));
  ck_assert_uint_eq (layout.thread_id, 152);
  ck_assert_uint_eq (layout.thread_size, 160);
  words[thread_id_word] = RUNTIME_BUFFER_BYTES - 4;
  ck_assert (!python_layout_take_published (&layout, words));
  words[thread_id_word] = UINT64_MAX - 3;
  ck_assert (!python_layout_take_published (&layout, words));
}
END_TEST

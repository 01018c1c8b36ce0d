/* The queue that puts the kernel's records in the order of their times. */
#include "lib/formats/perf/queue.h"
#include "tests/support/testing.h"

static void
collect_serial (const PerfRecord *record, gpointer serials)
{
  Cursor body = record->body;
  const uint64_t serial = cursor_u64 (&body);

  g_array_append_val (serials, serial);
}

START_TEST (the_queue_is_a_stable_sort)
{
  enum
  {
    N_RECORDS = 20000
  };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_autoptr (PerfQueue) inbox = perf_queue_new ();
  g_autoptr (PerfQueue) queue = perf_queue_new ();
  g_autoptr (GArray) serials = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autofree int64_t *times = g_new (int64_t, N_RECORDS);
  uint64_t body[64] = { 0 };

  for (uint64_t i = 0; i < N_RECORDS; i++)
    {
      const PerfRecord record = { .body = cursor_init (body, g_rand_int_range (rand, 8, sizeof body),
                                                       G_BYTE_ORDER) };

      body[0] = i;
      times[i] = i > 0 && g_rand_int_range (rand, 0, 20) > 0 ? times[i - 1] + g_rand_int_range (rand, 0, 3)
                                                             : g_rand_int_range (rand, 0, 500);
      perf_queue_push (inbox, &record, times[i]);
      if (g_rand_int_range (rand, 0, 3000) == 0)
        perf_queue_take (queue, inbox);
    }
  perf_queue_take (queue, inbox);
  while (perf_queue_pop (queue, 250, collect_serial, serials))
    continue;
  ck_assert_int_eq (times[g_array_index (serials, uint64_t, serials->len - 1)], 250);
  while (perf_queue_pop (queue, INT64_MAX, collect_serial, serials))
    continue;

  ck_assert_uint_eq (serials->len, N_RECORDS);
  ck_assert_uint_eq (perf_queue_get_size (queue), 0);
  for (const uint64_t *at = (uint64_t *) serials->data; at + 1 < (uint64_t *) serials->data + N_RECORDS; at++)
    ck_assert (times[at[0]] < times[at[1]] || (times[at[0]] == times[at[1]] && at[0] < at[1]));
}
END_TEST

static void
push_time (PerfQueue *queue, uint64_t time_ns)
{
  perf_queue_push (queue, &(PerfRecord){ .body = cursor_init (&time_ns, sizeof time_ns, G_BYTE_ORDER) },
                   (int64_t) time_ns);
}

START_TEST (a_late_record_overtakes_those_that_wait)
{
  static const uint64_t expected[] = { 10, 15, 20, 25, 30 };
  g_autoptr (PerfQueue) inbox = perf_queue_new ();
  g_autoptr (PerfQueue) queue = perf_queue_new ();
  g_autoptr (GArray) times = g_array_new (FALSE, FALSE, sizeof (uint64_t));

  for (uint64_t time_ns = 30; time_ns > 0; time_ns -= 10)
    push_time (queue, time_ns);
  perf_queue_pop (queue, INT64_MAX, collect_serial, times);
  push_time (queue, 15);
  perf_queue_pop (queue, INT64_MAX, collect_serial, times);
  push_time (inbox, 25);
  perf_queue_take (queue, inbox);
  while (perf_queue_pop (queue, INT64_MAX, collect_serial, times))
    continue;

  ck_assert_uint_eq (times->len, G_N_ELEMENTS (expected));
  ck_assert_mem_eq (times->data, expected, sizeof expected);
}
END_TEST

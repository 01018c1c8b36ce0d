#include "tests/support/testing.h"

#include "lib/formats/perf/sink-thread.h"

enum
{
  N_EVENTS = 100000,
  MAX_DEPTH = 10000,
};

/* Each event has its number for a time, and a sample has it in every address and field too. */
static void
note_event (const Event *event, gpointer data)
{
  const EventStack *stack = &event->sample.stack;
  int64_t number = event->time_ns;

  if (event->pid != number + 1 || event->tid != number + 2 || event->cpu != number + 3 ||
      event->sample.weight != (uint64_t) number + 4 || stack->n_kernel != stack->n_addresses / 2 ||
      stack->end != number % N_STACK_ENDS)
    number = -1;
  for (uint32_t i = 0; event->type == EVENT_SAMPLE && i < event->sample.stack.n_addresses; i++)
    if (event->sample.stack.addresses[i] != (uint64_t) event->time_ns + i)
      number = -1;
  g_array_append_val ((GArray *) data, number);
}

START_TEST (every_event_arrives_whole_and_in_order)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (8);
  g_autoptr (GArray) numbers = g_array_new (FALSE, FALSE, sizeof (int64_t));
  g_autofree uint64_t *addresses = g_new (uint64_t, MAX_DEPTH);
  SinkThread *sink_thread = sink_thread_new ((EventSink){ note_event, numbers });
  const EventSink sink = sink_thread_get_sink (sink_thread);

  for (int64_t number = 0; number < N_EVENTS; number++)
    {
      const int32_t dice = g_rand_int_range (random, 0, 3000);
      const bool is_undisturbed = number > N_EVENTS / 2; /* so that the ring fills */
      Event event = event_init (dice == 0 && !is_undisturbed ? EVENT_SPAN : EVENT_SAMPLE);

      event.time_ns = number;
      event.sample.stack = (EventStack){ .addresses = addresses,
                                         .n_addresses = g_rand_int_range (
                                             random, 1, dice < 10 && !is_undisturbed ? MAX_DEPTH : 40) };
      event.pid = (int32_t) number + 1;
      event.tid = (int32_t) number + 2;
      event.cpu = (int32_t) number + 3;
      event.sample.weight = number + 4;
      event.sample.stack.n_kernel = event.sample.stack.n_addresses / 2;
      event.sample.stack.end = number % N_STACK_ENDS;
      for (uint32_t i = 0; i < event.sample.stack.n_addresses; i++)
        addresses[i] = (uint64_t) number + i;
      event_emit (&sink, &event);
      if (number == N_EVENTS / 2)
        {
          sink_thread_flush (sink_thread);
          ck_assert_uint_eq (numbers->len, number + 1);
        }
    }
  sink_thread_free (sink_thread);

  guint n_right = 0;

  while (n_right < numbers->len && g_array_index (numbers, int64_t, n_right) == n_right)
    n_right++;
  ck_assert_uint_eq (n_right, N_EVENTS);
  ck_assert_uint_eq (numbers->len, N_EVENTS);
}
END_TEST

/* Where a segment ends when events have unusual timestamps, or threads are delayed. */
#include "tests/support/testing.h"

#include "lib/ingest/source-threads.h"
#include "lib/os/thread.h"

enum
{
  LONG_WAIT_NS = 400000000, /* longer than the segmenter waits for late events */
  N_REQUESTS = 300,
  N_BEHIND = 100000,
  SEGMENT_BYTES = 32 << 10,
};

typedef struct
{
  int64_t start_ns;
  int64_t end_ns;
  uint64_t n_samples;
  bool was_requested;
} Segment;

/* A place at which a thread is held until the test lets it go on. */
typedef struct
{
  atomic_bool is_armed;
  Waker reached;
  Waker opened;
} Gate;

/* Source threads and a segmenter, connected as in the collector. The source emits a sample when the test sets
 * `taken_ns`. */
typedef struct
{
  Source source;
  Intake *intake;
  Segmenter *segmenter;
  EventSink sink; /* the segmenter's */
  SourceThreads *threads;
  _Atomic int64_t taken_ns;  /* of the sample that waits for a drain, or 0 */
  _Atomic int64_t queued_ns; /* of the one that waits for a dispatch, or 0 */
  Gate after_drain;
  Gate after_dispatch;
  Gate in_closer;
  atomic_bool is_over;
  GArray *segments;           /* of Segment; read it only after segmenter_free() */
  Recording *_Atomic segment; /* the latest that ended on request */
  Waker has_segment;
} Rig;

static _Atomic int64_t time_now_ns = 1000 * NS_PER_SECOND;

/* The linker puts this in the place of clock_now_ns(). Each reading takes a nanosecond, and otherwise time
 * passes only when a test says so. */
int64_t read_test_clock (void) __asm__("__wrap_clock_now_ns");

int64_t
read_test_clock (void)
{
  return ++time_now_ns;
}

static void
gate_pass (Gate *self)
{
  if (!atomic_exchange (&self->is_armed, false))
    return;
  waker_wake (&self->reached);
  waker_wait (&self->opened, -1);
}

/* Releases the held thread, and waits until it is held at this gate again. */
static void
gate_step (Gate *self)
{
  self->is_armed = true;
  waker_wake (&self->opened);
  waker_wait (&self->reached, -1);
}

static bool
drain (Source *source, G_GNUC_UNUSED GError **error)
{
  Rig *rig = (Rig *) source;
  const int64_t time_ns = atomic_exchange (&rig->taken_ns, 0);

  if (time_ns != 0)
    rig->queued_ns = time_ns;
  gate_pass (&rig->after_drain);
  return true;
}

static void
emit_sample (const EventSink *sink, int64_t time_ns)
{
  Event event = event_init (EVENT_SAMPLE);

  event.time_ns = time_ns;
  event.sample.kind = &kind_cpu;
  event.sample.weight = 1;
  event_emit (sink, &event);
}

static void
dispatch (Source *source, G_GNUC_UNUSED bool flush, const EventSink *sink)
{
  Rig *rig = (Rig *) source;
  const int64_t time_ns = atomic_exchange (&rig->queued_ns, 0);

  if (time_ns != 0)
    emit_sample (sink, time_ns);
  gate_pass (&rig->after_dispatch);
}

static bool
set_sampling (G_GNUC_UNUSED Source *source, G_GNUC_UNUSED bool on, G_GNUC_UNUSED GError **error)
{
  return true;
}

static void
get_poll_fds (G_GNUC_UNUSED Source *source, G_GNUC_UNUSED GArray *fds)
{
}

static bool
close_source (G_GNUC_UNUSED Source *source, G_GNUC_UNUSED GError **error)
{
  return true;
}

static void
keep_segment (Recording *segment, bool was_requested, gpointer data)
{
  Rig *rig = data;
  Segment seen = { .n_samples = recording_count_samples (segment, NULL), .was_requested = was_requested };

  gate_pass (&rig->in_closer);
  recording_get_span (segment, &seen.start_ns, &seen.end_ns);
  g_array_append_val (rig->segments, seen);
  if (was_requested)
    recording_unref (atomic_exchange (&rig->segment, recording_ref (segment)));
  waker_wake (&rig->has_segment);
}

static void
ignore_next (G_GNUC_UNUSED Recording *next, G_GNUC_UNUSED gpointer data)
{
}

#define WAKERS_OF(rig)                                                                                       \
  {                                                                                                          \
    &(rig)->after_drain.reached, &(rig)->after_drain.opened, &(rig)->after_dispatch.reached,                 \
        &(rig)->after_dispatch.opened, &(rig)->in_closer.reached, &(rig)->in_closer.opened,                  \
        &(rig)->has_segment, NULL                                                                            \
  }

static void
rig_init (Rig *rig, size_t max_bytes, int64_t period_ns)
{
  static const MachineOptions machine;
  static const SourceClass class = { set_sampling, get_poll_fds, drain, dispatch, NULL, close_source };
  g_autoptr (RunState) run = run_state_new (&machine, false);
  g_autoptr (Recording) first = recording_new ();

  *rig = (Rig){ .source = { .class = &class, .drain_interval_ms = 5 },
                .segments = g_array_new (FALSE, FALSE, sizeof (Segment)) };
  for (Waker **waker = (Waker *[]) WAKERS_OF (rig); *waker != NULL; waker++)
    ck_assert (waker_init (*waker, NULL));
  rig->intake = intake_new (run, first, &(IntakeSetup){ .has_segments = true });
  rig->segmenter = segmenter_new (
      &(SegmentOptions){ .period_ns = period_ns, .max_bytes = max_bytes, .func = keep_segment, .data = rig },
      rig->intake, first, false, ignore_next, NULL);
  rig->sink = segmenter_get_sink (rig->segmenter);
}

static void
rig_clear (Rig *rig)
{
  if (rig->threads != NULL)
    source_threads_finish (rig->threads, NULL);
  segmenter_free (rig->segmenter);
  intake_free (rig->intake);
  recording_unref (rig->segment);
  g_array_unref (rig->segments);
  for (Waker **waker = (Waker *[]) WAKERS_OF (rig); *waker != NULL; waker++)
    waker_clear (*waker);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Rig, rig_clear)

static void
tick (SourceThreads *threads, gpointer rig)
{
  segmenter_tick (((Rig *) rig)->segmenter, source_threads_get_drain_time (threads), INT64_MAX);
}

static Recording *
await_segment (Rig *rig)
{
  while (rig->segment == NULL)
    waker_wait (&rig->has_segment, -1);
  return atomic_exchange (&rig->segment, NULL);
}

/* The sample and the request come while a drain is held up, and the worker ticks on and finds nothing. The
 * next drain brings the sample, but while a dispatch that began before it is held up. */
START_TEST (a_segment_waits_for_threads_that_are_held_up)
{
  g_auto (Rig) rig;
  g_autoptr (Recording) segment = NULL;

  rig_init (&rig, 0, 0);
  rig.after_drain.is_armed = true;
  rig.threads = source_threads_new (&rig.source, rig.sink, tick, &rig);
  ck_assert (source_threads_start (rig.threads, NULL));
  waker_wait (&rig.after_drain.reached, -1);
  rig.taken_ns = clock_now_ns ();
  segmenter_request_end (rig.segmenter);
  time_now_ns += LONG_WAIT_NS;

  /* A whole tick lies between these two dispatches. */
  rig.after_dispatch.is_armed = true;
  source_threads_wake (rig.threads);
  waker_wait (&rig.after_dispatch.reached, -1);
  source_threads_wake (rig.threads);
  gate_step (&rig.after_dispatch);

  /* The first of these drains queues the sample, and has published its time once the second is held. */
  gate_step (&rig.after_drain);
  gate_step (&rig.after_drain);
  waker_wake (&rig.after_drain.opened);
  waker_wake (&rig.after_dispatch.opened);

  segment = await_segment (&rig);
  ck_assert_uint_eq (recording_count_samples (segment, NULL), 1);
}
END_TEST

START_TEST (an_event_by_another_clock_ends_no_segment)
{
  const int64_t earlier_ns = clock_now_ns ();
  g_auto (Rig) rig;
  g_autoptr (Recording) segment = NULL;

  rig_init (&rig, 0, 0);
  segmenter_request_end (rig.segmenter);
  segmenter_tick (rig.segmenter, earlier_ns, INT64_MAX);
  emit_sample (&rig.sink, earlier_ns + 3600 * NS_PER_SECOND);
  emit_sample (&rig.sink, earlier_ns);
  emit_sample (&rig.sink, segmenter_get_end (rig.segmenter));

  segment = await_segment (&rig);
  ck_assert_uint_eq (recording_count_samples (segment, NULL), 2);
}
END_TEST

/* A worker with a backlog emits all of these samples in one dispatch, with no tick in between. */
START_TEST (a_request_is_served_within_a_long_dispatch)
{
  const int64_t earlier_ns = clock_now_ns ();
  g_auto (Rig) rig;

  rig_init (&rig, SEGMENT_BYTES, 0);
  segmenter_tick (rig.segmenter, earlier_ns, INT64_MAX);
  segmenter_request_end (rig.segmenter);
  for (int i = 0; i < N_BEHIND; i++)
    emit_sample (&rig.sink, earlier_ns);
  for (int i = 0; i < N_BEHIND; i++)
    emit_sample (&rig.sink, clock_now_ns ());
  g_clear_pointer (&rig.segmenter, segmenter_free);

  const Recording *segment = rig.segment;
  uint64_t n_before = 0; /* the samples up to its end */

  for (guint i = 0; i < rig.segments->len; i++)
    {
      const Segment *seen = &g_array_index (rig.segments, Segment, i);

      n_before += seen->n_samples;
      if (seen->was_requested)
        break;
    }

  /* The size limit still splits the samples that precede the request. */
  ck_assert_ptr_nonnull (segment);
  ck_assert_uint_lt (recording_count_samples (segment, NULL), N_BEHIND / 2);
  ck_assert_uint_ge (n_before, N_BEHIND);
  ck_assert_uint_lt (n_before, N_BEHIND * 3 / 2);
}
END_TEST

/* Requests the end of a segment, ticks so that the segmenter sees that, and returns the time of the request.
 */
static int64_t
ask (Rig *rig)
{
  segmenter_request_end (rig->segmenter);
  segmenter_tick (rig->segmenter, 0, INT64_MAX);
  return segmenter_get_end (rig->segmenter);
}

/* Lets the wait for late events run out, and ticks until no request is left. */
static void
tick_until_served (Rig *rig)
{
  time_now_ns += LONG_WAIT_NS;
  while (segmenter_get_end (rig->segmenter) != INT64_MAX)
    segmenter_tick (rig->segmenter, clock_now_ns (), INT64_MAX);
}

/* Ends the run and returns its segments, each of which must start where the previous one ends. */
static const Segment *
list_segments (Rig *rig)
{
  g_clear_pointer (&rig->segmenter, segmenter_free);

  const Segment *segments = (Segment *) rig->segments->data;

  for (guint i = 1; i < rig->segments->len; i++)
    ck_assert_int_eq (segments[i].start_ns, segments[i - 1].end_ns);
  return segments;
}

/* On a quiet target, the event that ends the first segment comes after both requests. */
START_TEST (a_second_request_follows_the_first)
{
  g_auto (Rig) rig;

  rig_init (&rig, 0, 0);
  emit_sample (&rig.sink, clock_now_ns ());

  const int64_t first_ns = ask (&rig);

  ask (&rig);

  const int64_t event_ns = clock_now_ns ();

  rig.in_closer.is_armed = true;
  emit_sample (&rig.sink, event_ns);

  /* This must not block while the previous segment is being closed. */
  emit_sample (&rig.sink, event_ns);
  waker_wake (&rig.in_closer.opened);
  tick_until_served (&rig);

  const Segment *segments = list_segments (&rig);

  ck_assert_uint_eq (rig.segments->len, 2);
  ck_assert_int_eq (segments[0].end_ns, first_ns);
  ck_assert_uint_eq (segments[0].n_samples, 1);
  ck_assert_int_eq (segments[1].end_ns, event_ns);
  ck_assert_uint_eq (segments[1].n_samples, 2);
}
END_TEST

START_TEST (segments_keep_to_the_events_time_when_the_worker_is_behind)
{
  const int64_t start_ns = clock_now_ns () - N_BEHIND;
  g_auto (Rig) rig;

  rig_init (&rig, SEGMENT_BYTES, 0);

  const int64_t asked_ns = ask (&rig);

  for (int i = 0; i < N_BEHIND; i++)
    emit_sample (&rig.sink, start_ns + i);
  tick_until_served (&rig);

  const Segment *segments = list_segments (&rig);

  ck_assert_uint_gt (rig.segments->len, 2);
  ck_assert_int_eq (segments[0].end_ns, start_ns + (int64_t) segments[0].n_samples - 1);
  ck_assert_int_eq (segments[rig.segments->len - 1].end_ns, asked_ns);
}
END_TEST

START_TEST (a_period_ends_on_time_and_unasked)
{
  g_auto (Rig) rig;

  rig_init (&rig, 0, NS_PER_SECOND / 100);
  segmenter_tick (rig.segmenter, 0, INT64_MAX);

  const int64_t end_ns = segmenter_get_end (rig.segmenter);

  emit_sample (&rig.sink, end_ns - 1);
  time_now_ns = end_ns;
  emit_sample (&rig.sink, end_ns + 1);

  const Segment *segments = list_segments (&rig);

  ck_assert_uint_eq (rig.segments->len, 1);
  ck_assert_int_eq (segments[0].end_ns, end_ns);
  ck_assert_uint_eq (segments[0].n_samples, 1);
  ck_assert (!segments[0].was_requested);
}
END_TEST

static void
tick_busily (gpointer data)
{
  Rig *rig = data;

  while (!rig->is_over)
    {
      segmenter_tick (rig->segmenter, clock_now_ns (), INT64_MAX);
      event_emit_span (&rig->sink, MIN (segmenter_get_end (rig->segmenter), clock_now_ns ()));
    }
}

/* Each request comes a little later after the previous segment, so that some come during a tick. */
START_TEST (no_segment_ends_before_its_request)
{
  g_auto (Rig) rig;
  Worker *ticker;

  rig_init (&rig, 0, 0);
  ticker = worker_start ("ticker", tick_busily, &rig, NULL);
  for (int i = 0; i < N_REQUESTS; i++)
    {
      g_autoptr (Recording) segment = NULL;
      int64_t asked_ns;
      int64_t start_ns;
      int64_t end_ns;

      for (int k = 0; k < i; k++)
        clock_now_ns ();
      asked_ns = clock_now_ns ();
      segmenter_request_end (rig.segmenter);
      segment = await_segment (&rig);
      ck_assert (recording_get_span (segment, &start_ns, &end_ns));
      ck_assert_int_ge (end_ns, asked_ns);
    }
  rig.is_over = true;
  worker_join (ticker);
}
END_TEST

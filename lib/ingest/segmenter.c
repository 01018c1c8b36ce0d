#include "lib/ingest/segmenter.h"

#include "lib/ingest/facts.h"
#include "lib/model/footprint.h"
#include "lib/os/thread.h"
#include "lib/util/memory.h"

/* Events arrive late. A segment ends at the first event after its end time, or else once a drain that began
 * this long after that time has been dispatched. The clock alone is not enough, since it keeps running while
 * our threads wait for a CPU. */
#define LATENESS_NS (NS_PER_SECOND / 4)

enum
{
  EVENTS_PER_MEASURE = 256,
  MAX_NEW_BINARIES = 64,  /* per size-limited segment, which holds their symbols until it ends */
  BINARY_BYTES = 8 << 10, /* with `is_one_file`, one more binary per this much of `max_bytes` */
  UNNAMED_BYTES = 256,    /* one unnamed frame is carried over per this much of `max_bytes` */
  MAX_OVERSIZE = 4,       /* a segment may reach this many times `max_bytes` while the closer runs */
};

struct Segmenter
{
  SegmentOptions options;
  Intake *intake;
  EventSink sink;
  bool has_own_clock;
  NewSegmentFunc on_new_segment;
  gpointer data;

  Recording *segment;
  bool has_begun;
  size_t n_opening_notes; /* notes added during setup, which every segment repeats */
  int64_t due_ns;         /* the end of the period */

  /* Each is INT64_MAX for none. */
  int64_t end_ns;                  /* `due_ns`, once the segment is sure to end there */
  int64_t request_ns;              /* the time of the pending request to end the segment */
  _Atomic int64_t next_request_ns; /* the time of the latest request after that one */

  uint32_t n_events;
  uint32_t n_old_binaries;
  uint64_t n_old_bytes; /* the segment's size when it began */

  /* The previous segment. The closer thread owns these until it has symbolized it and called
   * `options.func`. */
  Worker *closer;
  Recording *closed;
  EndedSegment *unnamed;
  bool closed_was_requested;
  atomic_bool is_closed;
};

Segmenter *
segmenter_new (const SegmentOptions *options,
               Intake *intake,
               Recording *first,
               bool has_own_clock,
               NewSegmentFunc func,
               gpointer data)
{
  Segmenter *self = g_new (Segmenter, 1);

  *self = (Segmenter){
    .options = *options,
    .intake = intake,
    .sink = intake_get_sink (intake),
    .has_own_clock = has_own_clock,
    .on_new_segment = func,
    .data = data,
    .segment = recording_ref (first),
    .end_ns = INT64_MAX,
    .request_ns = INT64_MAX,
    .next_request_ns = INT64_MAX,
  };
  return self;
}

void
segmenter_free (Segmenter *self)
{
  if (self == NULL)
    return;
  worker_join (self->closer);
  recording_unref (self->segment);
  g_free (self);
}

static void
close_segment (gpointer data)
{
  Segmenter *self = data;

  ended_segment_finish (g_steal_pointer (&self->unnamed));
  self->options.func (self->closed, self->closed_was_requested, self->options.data);
  g_clear_pointer (&self->closed, recording_unref);
  memory_give_back ();
  self->is_closed = true;
}

static void
join_closer (Segmenter *self)
{
  worker_join (g_steal_pointer (&self->closer));
  intake_resume_naming (self->intake);
}

static bool
is_closing (Segmenter *self)
{
  if (self->closer != NULL && self->is_closed)
    join_closer (self);
  return self->closer != NULL;
}

static Recording *
start_segment (const Segmenter *self, int64_t time_ns)
{
  Recording *next = recording_new ();

  facts_note_start (next, time_ns);
  if (!self->options.is_one_file)
    recording_add_fact (next, FACT_EXTENT, EXTENT_OPEN_ENDED);
  for (size_t i = 0; i < recording_get_n_facts (self->segment); i++)
    recording_add_fact (next, recording_get_fact (self->segment, i)->key,
                        recording_get_fact (self->segment, i)->value);
  for (size_t i = 0; i < self->n_opening_notes; i++)
    recording_add_note (next, recording_get_note (self->segment, i));
  if (!self->has_own_clock)
    {
      recording_cover_time (self->segment, time_ns);
      recording_cover_time (next, time_ns);
    }
  return next;
}

static void
end_segment (Segmenter *self, int64_t time_ns, bool was_requested)
{
  Recording *next = start_segment (self, time_ns);

  self->unnamed =
      intake_end_segment (self->intake, next, (uint32_t) (self->options.max_bytes / UNNAMED_BYTES));
  self->closed = self->segment;
  self->closed_was_requested = was_requested;
  self->is_closed = false;
  self->segment = next;
  self->end_ns = INT64_MAX;
  self->request_ns = was_requested ? INT64_MAX : self->request_ns;
  self->n_old_binaries = intake_get_n_binaries (self->intake);
  self->n_old_bytes = footprint_of_rows (next);
  while (self->options.period_ns > 0 && self->due_ns <= time_ns)
    self->due_ns += self->options.period_ns;
  self->on_new_segment (next, self->data);

  self->closer = worker_start_or_run ("stashprof-close", close_segment, self);
  if (self->closer == NULL)
    intake_resume_naming (self->intake);
}

/* The time of the latest event, which may be far behind the clock. A time in the future counts as now. */
static int64_t
get_latest_time (const Segmenter *self)
{
  const int64_t now_ns = clock_now_ns ();
  int64_t start_ns;
  int64_t end_ns;

  intake_flush (self->intake);
  return !self->has_own_clock && recording_get_span (self->segment, &start_ns, &end_ns) ? MIN (end_ns, now_ns)
                                                                                        : now_ns;
}

static bool
has_many_binaries (const Segmenter *self)
{
  const size_t n_more = self->options.is_one_file ? self->options.max_bytes / BINARY_BYTES : 0;

  return intake_get_n_binaries (self->intake) >= self->n_old_binaries + MAX_NEW_BINARIES + n_more;
}

static bool
must_stay_whole (const Segmenter *self)
{
  return self->options.is_one_file && (recording_find_kind (self->segment, "alloc") != ID_NONE ||
                                       recording_find_kind (self->segment, "kmem") != ID_NONE);
}

static void
end_if_full (Segmenter *self)
{
  const size_t max_bytes = self->options.max_bytes;
  uint64_t size;

  if (max_bytes == 0 || !self->has_begun)
    return;
  size = footprint_of_rows (self->segment) - self->n_old_bytes;
  if (self->closer != NULL)
    {
      /* No segment is ended here, so that a request that waits for the closer is served first. */
      if (self->is_closed || size / MAX_OVERSIZE >= max_bytes)
        join_closer (self);
    }
  else if ((size >= max_bytes || has_many_binaries (self)) && !must_stay_whole (self))
    end_segment (self, get_latest_time (self), false);
}

/* A request takes effect when the events reach its time, which may be long after it was made. */
static void
take_request (Segmenter *self)
{
  if (self->request_ns == INT64_MAX && self->next_request_ns != INT64_MAX)
    self->request_ns = atomic_exchange (&self->next_request_ns, INT64_MAX);
}

/* Ends the segment if it is due. All events before `time_ns` must have been handled. */
static void
end_if_over (Segmenter *self, int64_t time_ns)
{
  if (time_ns >= self->end_ns)
    end_segment (self, self->end_ns, self->request_ns <= self->end_ns);
  else if (time_ns >= self->request_ns && !is_closing (self))
    end_segment (self, MAX (self->request_ns, get_latest_time (self)), true);
}

static void
take_event (const Event *event, gpointer data)
{
  Segmenter *self = data;

  take_request (self);

  /* A program's own stream may carry a timestamp in the future, which must not end a segment early. */
  if (event->time_ns >= segmenter_get_end (self) && !self->has_own_clock && event->time_ns <= clock_now_ns ())
    end_if_over (self, event->time_ns);
  if (++self->n_events % EVENTS_PER_MEASURE == 0)
    end_if_full (self);
  event_emit (&self->sink, event);
}

EventSink
segmenter_get_sink (Segmenter *self)
{
  return (EventSink){ take_event, self };
}

int64_t
segmenter_get_end (const Segmenter *self)
{
  return MIN (self->end_ns, self->request_ns);
}

void
segmenter_tick (Segmenter *self, int64_t drained_ns, int64_t deadline_ns)
{
  const int64_t now_ns = clock_now_ns ();

  if (!self->has_begun)
    {
      self->has_begun = true;
      self->n_opening_notes = recording_get_n_notes (self->segment);
      self->due_ns = self->options.period_ns > 0 ? now_ns + self->options.period_ns : INT64_MAX;
    }
  if (!is_closing (self) && self->end_ns == INT64_MAX && self->due_ns < deadline_ns)
    self->end_ns = MAX (self->due_ns, now_ns);
  take_request (self);
  end_if_over (self, drained_ns - LATENESS_NS);
  end_if_full (self);
}

void
segmenter_extend_last (Segmenter *self, int64_t time_ns)
{
  int64_t start_ns;
  int64_t end_ns;

  if (recording_get_span (self->segment, &start_ns, &end_ns) && end_ns < time_ns)
    recording_cover_time (self->segment, time_ns);
}

void
segmenter_request_end (Segmenter *self)
{
  self->next_request_ns = clock_now_ns ();
}

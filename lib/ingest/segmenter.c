#include "lib/ingest/segmenter.h"

#include "lib/ingest/facts.h"
#include "lib/model/footprint.h"
#include "lib/os/thread.h"
#include "lib/util/memory.h"

/* Events arrive late. A piece ends at the first one beyond its end, or else once a drain this long after
 * its end has been dispatched. The clock cannot tell that: it runs on while our threads wait for a CPU. */
#define LATENESS_NS (NS_PER_SECOND / 4)

enum
{
  EVENTS_PER_MEASURE = 256,
  MAX_NEW_BINARIES = 64,  /* in a piece of limited size: each takes memory for its symbols until a cut */
  BINARY_BYTES = 8 << 10, /* a segment of a file may have one more for each this much of its limit */
  UNNAMED_BYTES = 256,    /* likewise for the frames that it takes over to await their names */
  MAX_OVERSIZE = 4,       /* times the limit, a piece may grow while the one before is being handed over */
};

struct Segmenter
{
  Cutting cutting;
  Intake *intake;
  EventSink sink;
  bool has_own_clock;
  NextPieceFunc next_func;
  gpointer data;

  Recording *piece;
  bool has_begun;
  size_t n_opening_notes; /* those of the setup, which hold for every piece */
  int64_t due_ns;         /* the end of the period */
  int64_t end_ns;    /* the same, once the piece is sure to end there; else INT64_MAX, as for the next two */
  int64_t wanted_ns; /* the time of the request that is being served */
  _Atomic int64_t asked_ns; /* of the latest request since */
  uint32_t n_events;
  uint32_t n_old_binaries;
  uint64_t n_old_bytes; /* that the piece began with */

  /* The piece before. While the closer runs, it owns these. */
  Worker *closer;
  Recording *closed;
  IntakeTail *tail;
  bool closed_was_asked_for;
  atomic_bool is_closed;
};

Segmenter *
segmenter_new (const Cutting *cutting,
               Intake *intake,
               Recording *first,
               bool has_own_clock,
               NextPieceFunc func,
               gpointer data)
{
  Segmenter *self = g_new (Segmenter, 1);

  *self = (Segmenter){
    .cutting = *cutting,
    .intake = intake,
    .sink = intake_get_sink (intake),
    .has_own_clock = has_own_clock,
    .next_func = func,
    .data = data,
    .piece = recording_ref (first),
    .end_ns = INT64_MAX,
    .wanted_ns = INT64_MAX,
    .asked_ns = INT64_MAX,
  };
  return self;
}

void
segmenter_free (Segmenter *self)
{
  if (self == NULL)
    return;
  worker_join (self->closer);
  recording_unref (self->piece);
  g_free (self);
}

static void
close_piece (gpointer data)
{
  Segmenter *self = data;

  intake_tail_finish (g_steal_pointer (&self->tail));
  self->cutting.func (self->closed, self->closed_was_asked_for, self->cutting.data);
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
start_piece (const Segmenter *self, int64_t time_ns)
{
  Recording *next = recording_new ();

  facts_note_start (next, time_ns);
  if (!self->cutting.is_one_file)
    recording_add_fact (next, FACT_EXTENT, EXTENT_OPEN_ENDED);
  for (size_t i = 0; i < recording_get_n_facts (self->piece); i++)
    recording_add_fact (next, recording_get_fact (self->piece, i)->key,
                        recording_get_fact (self->piece, i)->value);
  for (size_t i = 0; i < self->n_opening_notes; i++)
    recording_add_note (next, recording_get_note (self->piece, i));
  if (!self->has_own_clock)
    {
      recording_cover_time (self->piece, time_ns);
      recording_cover_time (next, time_ns);
    }
  return next;
}

static void
cut (Segmenter *self, int64_t time_ns, bool was_asked_for)
{
  Recording *next = start_piece (self, time_ns);

  self->tail = intake_cut (self->intake, next, (uint32_t) (self->cutting.max_bytes / UNNAMED_BYTES));
  self->closed = self->piece;
  self->closed_was_asked_for = was_asked_for;
  self->is_closed = false;
  self->piece = next;
  self->end_ns = INT64_MAX;
  self->wanted_ns = was_asked_for ? INT64_MAX : self->wanted_ns;
  self->n_old_binaries = intake_get_n_binaries (self->intake);
  self->n_old_bytes = footprint_of_rows (next);
  while (self->cutting.period_ns > 0 && self->due_ns <= time_ns)
    self->due_ns += self->cutting.period_ns;
  self->next_func (next, self->data);

  self->closer = worker_start ("stashprof-close", close_piece, self, NULL);
  if (self->closer == NULL)
    {
      close_piece (self);
      join_closer (self);
    }
}

/* How far the piece has come. The clock may be far ahead of that, and a producer's times ahead of the clock.
 */
static int64_t
get_reach (const Segmenter *self)
{
  const int64_t now_ns = clock_now_ns ();
  int64_t start_ns;
  int64_t end_ns;

  return !self->has_own_clock && recording_get_span (self->piece, &start_ns, &end_ns) ? MIN (end_ns, now_ns)
                                                                                      : now_ns;
}

static bool
has_many_binaries (const Segmenter *self)
{
  const size_t n_more = self->cutting.is_one_file ? self->cutting.max_bytes / BINARY_BYTES : 0;

  return intake_get_n_binaries (self->intake) >= self->n_old_binaries + MAX_NEW_BINARIES + n_more;
}

static bool
must_stay_whole (const Segmenter *self)
{
  return self->cutting.is_one_file && (recording_find_kind (self->piece, "alloc") != ID_NONE ||
                                       recording_find_kind (self->piece, "kmem") != ID_NONE);
}

static void
cut_if_full (Segmenter *self)
{
  const size_t max_bytes = self->cutting.max_bytes;
  uint64_t size;

  if (max_bytes == 0 || !self->has_begun)
    return;
  size = footprint_of_rows (self->piece) - self->n_old_bytes;
  if (self->closer != NULL)
    {
      /* A request that waits for the closer gets the next cut. */
      if (self->is_closed || size / MAX_OVERSIZE >= max_bytes)
        join_closer (self);
    }
  else if ((size >= max_bytes || has_many_binaries (self)) && !must_stay_whole (self))
    cut (self, get_reach (self), false);
}

/* A request is a point among the events, which may be far behind the clock. */
static void
hear_request (Segmenter *self)
{
  if (self->wanted_ns == INT64_MAX && self->asked_ns != INT64_MAX)
    self->wanted_ns = atomic_exchange (&self->asked_ns, INT64_MAX);
}

/* All events before `time_ns` have been taken. */
static void
cut_if_over (Segmenter *self, int64_t time_ns)
{
  if (time_ns >= self->end_ns)
    cut (self, self->end_ns, self->wanted_ns <= self->end_ns);
  else if (time_ns >= self->wanted_ns && !is_closing (self))
    cut (self, MAX (self->wanted_ns, get_reach (self)), true);
}

static void
take_event (const Event *event, gpointer data)
{
  Segmenter *self = data;

  hear_request (self);

  /* A producer's own stream may give a time that is yet to come, which must not end a piece early. */
  if (event->time_ns >= segmenter_get_end (self) && !self->has_own_clock && event->time_ns <= clock_now_ns ())
    cut_if_over (self, event->time_ns);
  if (++self->n_events % EVENTS_PER_MEASURE == 0)
    cut_if_full (self);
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
  return MIN (self->end_ns, self->wanted_ns);
}

static void
begin (Segmenter *self, int64_t now_ns)
{
  self->has_begun = true;
  self->n_opening_notes = recording_get_n_notes (self->piece);
  self->due_ns = self->cutting.period_ns > 0 ? now_ns + self->cutting.period_ns : INT64_MAX;
}

void
segmenter_tick (Segmenter *self, int64_t drained_ns, int64_t deadline_ns)
{
  const int64_t now_ns = clock_now_ns ();

  if (!self->has_begun)
    begin (self, now_ns);
  if (!is_closing (self) && self->end_ns == INT64_MAX && self->due_ns < deadline_ns)
    self->end_ns = MAX (self->due_ns, now_ns);
  hear_request (self);
  cut_if_over (self, drained_ns - LATENESS_NS);
  cut_if_full (self);
}

void
segmenter_ask (Segmenter *self)
{
  self->asked_ns = clock_now_ns ();
}

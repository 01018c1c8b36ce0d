#include "lib/capture/merged-source.h"

#include "lib/capture/call-each.h"
#include "lib/os/thread.h"

enum
{
  DRAIN_INTERVAL_MS = 25,
};

typedef struct
{
  Source source;
  Source *engine;
  GPtrArray *feeds;
  pthread_mutex_t drain_lock; /* held through a drain */
  _Atomic int64_t drained_ns; /* start of the last complete drain; earlier events are queued */

  /* Used by the worker thread during a dispatch */
  const EventSink *sink;
  int64_t *next_ns; /* for each feed, a lower bound on the time of its next event */
  int64_t earliest_ns;
  bool has_awaited_drain;
} MergedSource;

static bool
merged_source_set_sampling (Source *source, bool on, GError **error)
{
  const MergedSource *self = (MergedSource *) source;

  CALL_EACH (self->feeds, Feed, set_sampling, on);
  return self->engine == NULL || self->engine->class->set_sampling (self->engine, on, error);
}

static void
merged_source_get_poll_fds (Source *source, GArray *fds)
{
  const MergedSource *self = (MergedSource *) source;

  if (self->engine != NULL)
    self->engine->class->get_poll_fds (self->engine, fds);
  CALL_EACH (self->feeds, Feed, get_poll_fds, fds);
}

/* Drain the engine first, so that the feeds hold everything older than the engine's newest event. */
static bool
merged_source_drain (Source *source, GError **error)
{
  MergedSource *self = (MergedSource *) source;
  HOLD_LOCK (&self->drain_lock);
  const int64_t now_ns = clock_now_ns ();
  const bool has_worked = self->engine == NULL || self->engine->class->drain (self->engine, error);

  source->drain_interval_ms = self->engine != NULL ? self->engine->drain_interval_ms : DRAIN_INTERVAL_MS;
  for (guint i = 0; i < self->feeds->len; i++)
    {
      Feed *feed = g_ptr_array_index (self->feeds, i);

      if (feed->class->drain != NULL)
        feed->class->drain (feed);
      if (source->drain_interval_ms > DRAIN_INTERVAL_MS && feed->class->drain != NULL &&
          !feed->class->is_dormant (feed))
        source->drain_interval_ms = DRAIN_INTERVAL_MS;
      if (self->engine == NULL && feed->class->has_run_dry != NULL && feed->class->has_run_dry (feed))
        source->has_run_dry = true;
    }
  self->drained_ns = now_ns;
  return has_worked;
}

/* Dispatches the feed with the earliest event up to the next event of any other feed, and repeats. */
static void
dispatch_feeds (MergedSource *self, int64_t until_ns)
{
  while (self->earliest_ns <= until_ns && self->earliest_ns != INT64_MAX)
    {
      guint first = 0;
      int64_t second_ns = INT64_MAX;
      Feed *feed;

      while (self->next_ns[first] != self->earliest_ns)
        first++;
      for (guint i = 0; i < self->feeds->len; i++)
        if (i != first)
          second_ns = MIN (second_ns, self->next_ns[i]);
      feed = g_ptr_array_index (self->feeds, first);
      self->next_ns[first] = feed->class->dispatch (feed, MIN (second_ns, until_ns), self->sink);
      self->earliest_ns = MIN (second_ns, self->next_ns[first]);
    }
}

/* Invalidates the cached times of the feeds' next events, since a drain may have queued more. */
static void
forget_next_times (MergedSource *self)
{
  self->earliest_ns = INT64_MAX;
  for (guint i = 0; i < self->feeds->len; i++)
    {
      const Feed *feed = g_ptr_array_index (self->feeds, i);

      self->next_ns[i] = feed->class->dispatch != NULL ? 0 : INT64_MAX;
      self->earliest_ns = MIN (self->earliest_ns, self->next_ns[i]);
    }
}

/* The engine's events may come from a drain that has not reached the feeds yet, so wait for it to end. */
static void
await_drain (MergedSource *self)
{
  HOLD_LOCK (&self->drain_lock);
  self->has_awaited_drain = true;
}

static void
forward_event (const Event *event, gpointer data)
{
  MergedSource *self = data;

  if (event->time_ns >= self->earliest_ns && !self->engine->has_own_clock)
    {
      if (!self->has_awaited_drain)
        await_drain (self);
      dispatch_feeds (self, event->time_ns);
    }
  CALL_EACH (self->feeds, Feed, observe, event);
  event_emit (self->sink, event);
}

static void
merged_source_dispatch (Source *source, bool flush, const EventSink *sink)
{
  MergedSource *self = (MergedSource *) source;
  const int64_t drained_ns = self->drained_ns;

  self->sink = sink;
  self->has_awaited_drain = false;
  forget_next_times (self);
  if (self->engine != NULL)
    self->engine->class->dispatch (self->engine, flush, &(EventSink){ forward_event, self });
  dispatch_feeds (self, flush ? INT64_MAX : drained_ns);
}

static void
merged_source_finish (Source *source, const EventSink *sink)
{
  const MergedSource *self = (MergedSource *) source;

  if (self->engine != NULL && self->engine->class->finish != NULL)
    self->engine->class->finish (self->engine, sink);
  CALL_EACH (self->feeds, Feed, finish, sink);
}

static bool
merged_source_close (Source *source, GError **error)
{
  MergedSource *self = (MergedSource *) source;
  const bool has_worked = self->engine == NULL || self->engine->class->close (self->engine, error);

  g_ptr_array_unref (self->feeds);
  pthread_mutex_destroy (&self->drain_lock);
  g_free (self->next_ns);
  g_free (self);
  return has_worked;
}

Source *
merged_source_new (Source *engine, GPtrArray *feeds)
{
  static const SourceClass merged_source_class = {
    .set_sampling = merged_source_set_sampling,
    .get_poll_fds = merged_source_get_poll_fds,
    .drain = merged_source_drain,
    .dispatch = merged_source_dispatch,
    .finish = merged_source_finish,
    .close = merged_source_close,
  };
  MergedSource *self = g_new0 (MergedSource, 1);

  self->source = engine != NULL ? *engine : (Source){ .drain_interval_ms = DRAIN_INTERVAL_MS };
  self->source.class = &merged_source_class;
  self->engine = engine;
  self->feeds = feeds;
  pthread_mutex_init (&self->drain_lock, NULL);
  self->next_ns = g_new (int64_t, feeds->len);
  return &self->source;
}

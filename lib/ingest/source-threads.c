#include "lib/ingest/source-threads.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

struct SourceThreads
{
  Source *source;
  EventSink sink;
  SourceThreadsFunc tick;
  gpointer data;

  pthread_mutex_t lock; /* guards drain(), set_sampling() and the next two fields */
  bool is_sampling;
  GError *error;
  atomic_bool has_failed;

  _Atomic int64_t drained_ns; /* the start time of the last completed drain */
  int64_t dispatched_ns;      /* `drained_ns` as it was before the last dispatch */
  int64_t alarm_ns;

  atomic_bool is_stopping;
  Waker drainer_waker;
  Waker worker_waker;
  Worker *drainer;
  Worker *worker;
};

SourceThreads *
source_threads_new (Source *source, EventSink sink, SourceThreadsFunc tick, gpointer data)
{
  SourceThreads *self = g_new (SourceThreads, 1);

  *self = (SourceThreads){
    .source = source, .sink = sink, .tick = tick, .data = data, .lock = PTHREAD_MUTEX_INITIALIZER
  };
  return self;
}

/* Keeps the first failure. */
static void
note_failure (SourceThreads *self, GError *failure)
{
  if (self->error == NULL)
    self->error = failure;
  else
    g_error_free (failure);
  self->has_failed = true;
}

static void
drain_locked (SourceThreads *self)
{
  GError *failure = NULL;

  if (!self->has_failed && !self->source->class->drain (self->source, &failure))
    note_failure (self, failure);
}

static void
set_sampling_locked (SourceThreads *self, bool on)
{
  GError *failure = NULL;

  if (on == self->is_sampling || (on && self->has_failed))
    return;
  if (!self->source->class->set_sampling (self->source, on, &failure))
    note_failure (self, failure);
  self->is_sampling = on;
  if (!on)
    drain_locked (self);
}

/* Returns the longest time until the next drain. */
static int
drain_once (SourceThreads *self, GArray *fds)
{
  HOLD_LOCK (&self->lock);
  drain_locked (self);
  g_array_set_size (fds, 1);
  if (self->has_failed)
    set_sampling_locked (self, false);
  else
    self->source->class->get_poll_fds (self->source, fds);
  return self->source->drain_interval_ms;
}

static void
run_drainer (gpointer data)
{
  SourceThreads *self = data;
  const struct pollfd waker = { .fd = self->drainer_waker.read_fd, .events = POLLIN };
  g_autoptr (GArray) fds = g_array_new (FALSE, FALSE, sizeof waker);

  /* The kernel's buffers overflow if this thread has to wait for a CPU, so raise its priority. That fails
   * harmlessly unless we are root. */
  setpriority (PRIO_PROCESS, (id_t) gettid (), PRIO_MIN);
  g_array_append_val (fds, waker);
  while (!self->is_stopping)
    {
      const int64_t start_ns = clock_now_ns ();
      const int interval_ms = drain_once (self, fds);

      self->drained_ns = start_ns;
      waker_wake (&self->worker_waker);
      poll ((struct pollfd *) fds->data, fds->len, interval_ms);
    }
}

static void
run_worker (gpointer data)
{
  SourceThreads *self = data;

  while (!self->is_stopping)
    {
      self->dispatched_ns = self->drained_ns;
      self->source->class->dispatch (self->source, false, &self->sink);
      self->alarm_ns = INT64_MAX;
      self->tick (self, self->data);

      const int64_t left_ns = self->alarm_ns - clock_now_ns ();

      waker_wait (&self->worker_waker, left_ns < NS_PER_SECOND ? (int) (MAX (left_ns, 0) / 1000000) + 1 : -1);
    }
}

bool
source_threads_set_sampling (SourceThreads *self, bool on, GError **error)
{
  HOLD_LOCK (&self->lock);
  set_sampling_locked (self, on);
  if (self->error != NULL)
    g_propagate_error (error, g_error_copy (self->error));
  return self->error == NULL;
}

bool
source_threads_start (SourceThreads *self, GError **error)
{
  if (!waker_init (&self->drainer_waker, error) || !waker_init (&self->worker_waker, error) ||
      !source_threads_set_sampling (self, true, error))
    return false;
  self->drainer = worker_start ("stashprof-drain", run_drainer, self, error);
  if (self->drainer == NULL)
    return false;
  self->source->class->dispatch (self->source, false, &self->sink);
  self->worker = worker_start ("stashprof-work", run_worker, self, error);
  return self->worker != NULL;
}

bool
source_threads_finish (SourceThreads *self, GError **error)
{
  GError *failure = NULL;

  source_threads_set_sampling (self, false, NULL);
  self->is_stopping = true;
  if (self->drainer != NULL)
    {
      waker_wake (&self->drainer_waker);
      waker_wake (&self->worker_waker);
    }
  worker_join (self->drainer);
  worker_join (self->worker);
  self->source->class->dispatch (self->source, true, &self->sink);
  if (self->source->class->finish != NULL)
    self->source->class->finish (self->source, &self->sink);
  if (!self->source->class->close (self->source, &failure))
    note_failure (self, failure);

  failure = self->error;
  waker_clear (&self->drainer_waker);
  waker_clear (&self->worker_waker);
  g_free (self);
  if (failure != NULL)
    g_propagate_error (error, failure);
  return failure == NULL;
}

void
source_threads_wake (SourceThreads *self)
{
  waker_wake (&self->worker_waker);
}

void
source_threads_set_alarm (SourceThreads *self, int64_t time_ns)
{
  self->alarm_ns = time_ns;
}

int64_t
source_threads_get_drain_time (const SourceThreads *self)
{
  return self->dispatched_ns;
}

bool
source_threads_have_ended (const SourceThreads *self)
{
  return self->has_failed || self->source->has_run_dry;
}

void
source_threads_flush (SourceThreads *self, WorkerFunc between)
{
  bool was_sampling;

  HOLD_LOCK (&self->lock);
  was_sampling = self->is_sampling;
  set_sampling_locked (self, false);
  self->source->class->dispatch (self->source, true, &self->sink);
  between (self->data);
  set_sampling_locked (self, was_sampling);
}

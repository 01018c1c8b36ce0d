#include "lib/formats/perf/sink-thread.h"

#include <stdatomic.h>
#include <string.h>

#include "lib/os/thread.h"

enum
{
  N_BATCHES = 32, /* lets the reader go on for the milliseconds that an idle core takes to wake */
  BATCH_BYTES = 64 << 10,
  PREFETCH_AHEAD_BYTES = 1 << 10,
  LINE_BYTES = 64,
};

/* A queued sample. Kept small, since each of its cache lines moves between cores. */
typedef struct
{
  const KindInfo *kind;
  const char *comm;
  uint64_t weight;
  int64_t time_ns;
  int32_t cpu;
  int32_t pid;
  int32_t tid;
  uint32_t n_addresses;
  uint32_t n_kernel;
  StackEnd end;
  uint64_t addresses[];
} Item;

typedef struct
{
  size_t size_bytes;
  _Alignas(Item) uint8_t items[BATCH_BYTES];
} Batch;

struct SinkThread
{
  EventSink sink;
  Batch *batches[N_BATCHES]; /* a ring, being filled at `n_sent`; without a worker only [0] is used */
  atomic_uint n_sent;
  atomic_uint n_delivered;
  atomic_bool is_stopping;
  bool has_tried_worker;
  Worker *worker; /* NULL until a batch is full, and for good if there is none to be had */
  Waker sent;
  Waker delivered;
};

SinkThread *
sink_thread_new (EventSink sink)
{
  SinkThread *self = g_new0 (SinkThread, 1);

  self->sink = sink;
  self->batches[0] = g_new0 (Batch, 1);
  return self;
}

static size_t
item_get_size (uint32_t n_addresses)
{
  return sizeof (Item) + n_addresses * sizeof (uint64_t);
}

static void
deliver (EventSink sink, Batch *batch)
{
  const size_t size_bytes = batch->size_bytes;
  Event event = event_init (EVENT_SAMPLE);

  for (size_t at = 0, fetched = 0; at < size_bytes;)
    {
      const Item *item = (const Item *) (batch->items + at);

      for (; fetched < MIN (at + PREFETCH_AHEAD_BYTES, size_bytes); fetched += LINE_BYTES)
        __builtin_prefetch (batch->items + fetched);
      event.cpu = item->cpu;
      event.pid = item->pid;
      event.tid = item->tid;
      event.time_ns = item->time_ns;
      event.sample.kind = item->kind;
      event.sample.weight = item->weight;
      event.sample.comm = item->comm;
      event.sample.stack.addresses = item->addresses;
      event.sample.stack.n_addresses = item->n_addresses;
      event.sample.stack.n_kernel = item->n_kernel;
      event.sample.stack.end = item->end;
      event_emit (&sink, &event);
      at += item_get_size (item->n_addresses);
    }
  batch->size_bytes = 0;
}

static void
run (gpointer data)
{
  SinkThread *self = data;

  while (!self->is_stopping)
    if (self->n_delivered == self->n_sent)
      waker_wait (&self->sent, -1);
    else
      {
        deliver (self->sink, self->batches[self->n_delivered % N_BATCHES]);

        /* The reader waits until the ring is half empty or empty, so wake it only then. */
        const unsigned int n_delivered = ++self->n_delivered;
        const unsigned int n_left = self->n_sent - n_delivered;

        if (n_left == N_BATCHES / 2 || n_left == 0)
          waker_wake (&self->delivered);
      }
}

static void
wait_until_left (SinkThread *self, unsigned int n_batches)
{
  while (self->n_sent - self->n_delivered > n_batches)
    waker_wait (&self->delivered, -1);
}

static Batch *
get_open_batch (const SinkThread *self)
{
  return self->batches[atomic_load_explicit (&self->n_sent, memory_order_relaxed) % N_BATCHES];
}

static void
try_start_worker (SinkThread *self)
{
  self->has_tried_worker = true;
  if (g_get_num_processors () < 2 || !waker_init (&self->sent, NULL) || !waker_init (&self->delivered, NULL))
    return;
  for (size_t i = 1; i < N_BATCHES; i++)
    self->batches[i] = g_new0 (Batch, 1);
  self->worker = worker_start ("stashprof-sink", run, self, NULL);
}

static void
send_batch (SinkThread *self)
{
  if (!self->has_tried_worker)
    try_start_worker (self);
  if (self->worker == NULL)
    {
      sink_thread_flush (self);
      return;
    }
  self->n_sent++;
  waker_wake (&self->sent);
  if (self->n_sent - self->n_delivered == N_BATCHES)
    wait_until_left (self, N_BATCHES / 2);
}

void
sink_thread_flush (SinkThread *self)
{
  wait_until_left (self, 0);
  deliver (self->sink, get_open_batch (self));
}

void
sink_thread_free (SinkThread *self)
{
  if (self == NULL)
    return;
  sink_thread_flush (self);
  self->is_stopping = true;
  if (self->worker != NULL)
    waker_wake (&self->sent);
  worker_join (self->worker);
  waker_clear (&self->sent);
  waker_clear (&self->delivered);
  for (size_t i = 0; i < N_BATCHES; i++)
    g_free (self->batches[i]);
  g_free (self);
}

static bool
is_plain_chain (const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  return event->type == EVENT_SAMPLE && event->sample.extras == NULL && stack->user_state == NULL &&
         stack->n_frames == 0 && stack->n_addresses > 0 &&
         stack->n_addresses <= (BATCH_BYTES - sizeof (Item)) / sizeof (uint64_t);
}

static void
take_event (const Event *event, gpointer data)
{
  SinkThread *self = data;

  if (G_UNLIKELY (!is_plain_chain (event)))
    {
      sink_thread_flush (self);
      event_emit (&self->sink, event);
      return;
    }

  const EventStack *stack = &event->sample.stack;
  Batch *batch = get_open_batch (self);

  if (batch->size_bytes + item_get_size (stack->n_addresses) > BATCH_BYTES)
    {
      send_batch (self);
      batch = get_open_batch (self);
    }

  Item *item = (Item *) (batch->items + batch->size_bytes);

  *item = (Item){ event->sample.kind, event->sample.comm, event->sample.weight, event->time_ns,  event->cpu,
                  event->pid,         event->tid,         stack->n_addresses,   stack->n_kernel, stack->end };
  memcpy (item->addresses, stack->addresses, stack->n_addresses * sizeof (uint64_t));
  batch->size_bytes += item_get_size (stack->n_addresses);
}

EventSink
sink_thread_get_sink (SinkThread *self)
{
  return (EventSink){ take_event, self };
}

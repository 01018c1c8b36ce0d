#include "lib/formats/perf/sink-thread.h"

#include <stdatomic.h>
#include <string.h>

#include "lib/os/thread.h"

enum
{
  N_PARCELS = 32, /* enough to go on for the milliseconds that an idle core may take to wake */
  PARCEL_BYTES = 64 << 10,
  PREFETCH_AHEAD_BYTES = 1 << 10,
  LINE_BYTES = 64,
};

/* No more than a plain chain needs, since every line of it has to go from one core to the other. */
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
  _Alignas(Item) uint8_t items[PARCEL_BYTES];
} Parcel;

struct SinkThread
{
  EventSink sink;
  Parcel
      *parcels[N_PARCELS]; /* a ring; the one at `n_sent` is being filled; only the first without a worker */
  atomic_uint n_sent;
  atomic_uint n_delivered;
  atomic_bool is_stopping;
  bool has_sought_worker;
  Worker *worker; /* NULL until a parcel is full, and for good if there is none to be had */
  Waker sent;
  Waker delivered;
};

static Parcel *
parcel_new (void)
{
  Parcel *self = g_new (Parcel, 1);

  self->size_bytes = 0;
  return self;
}

SinkThread *
sink_thread_new (EventSink sink)
{
  SinkThread *self = g_new0 (SinkThread, 1);

  self->sink = sink;
  self->parcels[0] = parcel_new ();
  return self;
}

static size_t
item_get_size (uint32_t n_addresses)
{
  return sizeof (Item) + n_addresses * sizeof (uint64_t);
}

static void
deliver (EventSink sink, Parcel *parcel)
{
  const size_t size_bytes = parcel->size_bytes;
  Event event = event_init (EVENT_SAMPLE);

  for (size_t at = 0, fetched = 0; at < size_bytes;)
    {
      const Item *item = (const Item *) (parcel->items + at);

      for (; fetched < MIN (at + PREFETCH_AHEAD_BYTES, size_bytes); fetched += LINE_BYTES)
        __builtin_prefetch (parcel->items + fetched);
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
  parcel->size_bytes = 0;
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
        deliver (self->sink, self->parcels[self->n_delivered % N_PARCELS]);

        /* The reader waits for half of the ring or for all of it, so that it is seldom woken. */
        const unsigned int n_delivered = ++self->n_delivered;
        const unsigned int n_left = self->n_sent - n_delivered;

        if (n_left == N_PARCELS / 2 || n_left == 0)
          waker_wake (&self->delivered);
      }
}

static void
wait_until_left (SinkThread *self, unsigned int n_parcels)
{
  while (self->n_sent - self->n_delivered > n_parcels)
    waker_wait (&self->delivered, -1);
}

static Parcel *
get_open_parcel (const SinkThread *self)
{
  return self->parcels[atomic_load_explicit (&self->n_sent, memory_order_relaxed) % N_PARCELS];
}

static void
seek_worker (SinkThread *self)
{
  self->has_sought_worker = true;
  if (g_get_num_processors () < 2 || !waker_init (&self->sent, NULL) || !waker_init (&self->delivered, NULL))
    return;
  for (size_t i = 1; i < N_PARCELS; i++)
    self->parcels[i] = parcel_new ();
  self->worker = worker_start ("stashprof-relay", run, self, NULL);
}

static void
send_parcel (SinkThread *self)
{
  if (!self->has_sought_worker)
    seek_worker (self);
  if (self->worker == NULL)
    {
      sink_thread_flush (self);
      return;
    }
  self->n_sent++;
  waker_wake (&self->sent);
  if (self->n_sent - self->n_delivered == N_PARCELS)
    wait_until_left (self, N_PARCELS / 2);
}

void
sink_thread_flush (SinkThread *self)
{
  wait_until_left (self, 0);
  deliver (self->sink, get_open_parcel (self));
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
  for (size_t i = 0; i < N_PARCELS; i++)
    g_free (self->parcels[i]);
  g_free (self);
}

static bool
is_plain_chain (const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  return event->type == EVENT_SAMPLE && event->sample.extras == NULL && stack->user_state == NULL &&
         stack->n_frames == 0 && stack->n_addresses > 0 &&
         stack->n_addresses <= (PARCEL_BYTES - sizeof (Item)) / sizeof (uint64_t);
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
  Parcel *parcel = get_open_parcel (self);

  if (parcel->size_bytes + item_get_size (stack->n_addresses) > PARCEL_BYTES)
    {
      send_parcel (self);
      parcel = get_open_parcel (self);
    }

  Item *item = (Item *) (parcel->items + parcel->size_bytes);

  *item = (Item){ event->sample.kind, event->sample.comm, event->sample.weight, event->time_ns,  event->cpu,
                  event->pid,         event->tid,         stack->n_addresses,   stack->n_kernel, stack->end };
  memcpy (item->addresses, stack->addresses, stack->n_addresses * sizeof (uint64_t));
  parcel->size_bytes += item_get_size (stack->n_addresses);
}

EventSink
sink_thread_get_sink (SinkThread *self)
{
  return (EventSink){ take_event, self };
}

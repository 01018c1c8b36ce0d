#include "formats/relay.h"

#include <stdatomic.h>
#include <string.h>

#include "base/thread.h"

enum
{
  N_PARCELS = 8,
  PARCEL_EVENTS = 384,
  PARCEL_ADDRESSES = 8192,
};

typedef struct
{
  uint32_t n_events;
  uint32_t n_addresses;
  Event events[PARCEL_EVENTS];
  uint64_t addresses[PARCEL_ADDRESSES];
} Parcel;

struct Relay
{
  EventSink sink;
  Parcel *parcels; /* a ring; the one at `n_sent` is being filled */
  atomic_uint n_sent;
  atomic_uint n_delivered;
  atomic_bool is_stopping;
  bool has_sought_worker;
  Worker *worker; /* NULL until a parcel is full, and for good if there is none to be had */
  Waker sent;
  Waker delivered;
};

Relay *
relay_new (EventSink sink)
{
  Relay *self = g_new0 (Relay, 1);

  self->sink = sink;
  self->parcels = g_new0 (Parcel, N_PARCELS);
  return self;
}

static void
deliver (EventSink sink, Parcel *parcel)
{
  for (uint32_t i = 0; i < parcel->n_events; i++)
    event_emit (&sink, &parcel->events[i]);
  parcel->n_events = parcel->n_addresses = 0;
}

static void
run (gpointer data)
{
  Relay *self = data;

  while (!self->is_stopping)
    if (self->n_delivered == self->n_sent)
      waker_wait (&self->sent, -1);
    else
      {
        deliver (self->sink, &self->parcels[self->n_delivered % N_PARCELS]);

        /* The reader waits for half of the ring or for all of it, so that it is seldom woken. */
        const unsigned int n_delivered = ++self->n_delivered;
        const unsigned int n_left = self->n_sent - n_delivered;

        if (n_left == N_PARCELS / 2 || n_left == 0)
          waker_wake (&self->delivered);
      }
}

static void
wait_until_left (Relay *self, unsigned int n_parcels)
{
  while (self->n_sent - self->n_delivered > n_parcels)
    waker_wait (&self->delivered, -1);
}

static Parcel *
get_open_parcel (const Relay *self)
{
  return &self->parcels[atomic_load_explicit (&self->n_sent, memory_order_relaxed) % N_PARCELS];
}

static void
send_parcel (Relay *self)
{
  if (!self->has_sought_worker && g_get_num_processors () > 1 && waker_init (&self->sent, NULL) &&
      waker_init (&self->delivered, NULL))
    self->worker = worker_start ("stashprof-relay", run, self, NULL);
  self->has_sought_worker = true;
  if (self->worker == NULL)
    {
      relay_flush (self);
      return;
    }
  self->n_sent++;
  waker_wake (&self->sent);
  if (self->n_sent - self->n_delivered == N_PARCELS)
    wait_until_left (self, N_PARCELS / 2);
}

void
relay_flush (Relay *self)
{
  wait_until_left (self, 0);
  deliver (self->sink, get_open_parcel (self));
}

void
relay_free (Relay *self)
{
  if (self == NULL)
    return;
  relay_flush (self);
  self->is_stopping = true;
  if (self->worker != NULL)
    waker_wake (&self->sent);
  worker_join (self->worker);
  waker_clear (&self->sent);
  waker_clear (&self->delivered);
  g_free (self->parcels);
  g_free (self);
}

static bool
is_plain_chain (const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  return event->type == EVENT_SAMPLE && event->sample.extras == NULL && stack->user_state == NULL &&
         stack->n_frames == 0 && stack->n_addresses > 0 && stack->n_addresses <= PARCEL_ADDRESSES;
}

static void
take_event (const Event *event, gpointer data)
{
  Relay *self = data;

  if (G_UNLIKELY (!is_plain_chain (event)))
    {
      relay_flush (self);
      event_emit (&self->sink, event);
      return;
    }

  const EventStack *stack = &event->sample.stack;
  Parcel *parcel = get_open_parcel (self);

  if (parcel->n_events == PARCEL_EVENTS || parcel->n_addresses + stack->n_addresses > PARCEL_ADDRESSES)
    {
      send_parcel (self);
      parcel = get_open_parcel (self);
    }
  parcel->events[parcel->n_events] = *event;
  parcel->events[parcel->n_events++].sample.stack.addresses = memcpy (
      parcel->addresses + parcel->n_addresses, stack->addresses, stack->n_addresses * sizeof (uint64_t));
  parcel->n_addresses += stack->n_addresses;
}

EventSink
relay_get_sink (Relay *self)
{
  return (EventSink){ take_event, self };
}

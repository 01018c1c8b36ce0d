#include "lib/capture/streams/muxer.h"

#include <stdatomic.h>

#include "lib/formats/syscap/decoder.h"
#include "lib/os/thread.h"

/* Keeps our counters' ids apart from those of other feeds. */
#define COUNTER_BASE (UINT64_C (0x5e97) << 48)

enum
{
  MAX_QUEUED_BYTES = 4 << 20, /* of one producer */
};

struct Producer
{
  Muxer *muxer;
  char *name;
  uint16_t number;
  atomic_size_t n_queued_bytes;

  /* For queueing */
  uint32_t last_ring;
  int64_t last_due_ns;

  /* For dispatching */
  EventSink sink;
  SyscapDecoder *decoder;
  bool has_own_kind;
  int64_t start_ns;
  int64_t last_ns; /* the latest valid timestamp */
};

/* A queued frame; or a note, if `producer` is NULL. */
typedef struct
{
  int64_t due_ns;
  Producer *producer;
  SyscapFrame frame;
  uint8_t bytes[];
} Item;

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
} Pause;

struct Muxer
{
  bool has_engine;
  KindInfo kind;
  GPtrArray *producers;
  GArray *pauses; /* for queueing */

  pthread_mutex_t lock;
  GPtrArray *arrived; /* of Item, under the lock */

  /* For dispatching */
  GPtrArray *sorted;
  guint n_dispatched; /* leading items of `sorted`, already freed */
  const EventSink *sink;
  bool has_noted_kind;
};

static void
producer_free (gpointer data)
{
  Producer *self = data;

  syscap_decoder_free (self->decoder);
  g_free (self->name);
  g_free (self);
}

Muxer *
muxer_new (bool has_engine)
{
  Muxer *self = g_new (Muxer, 1);

  *self = (Muxer){
    .has_engine = has_engine,
    .kind = kind_cpu,
    .producers = g_ptr_array_new_with_free_func (producer_free),
    .pauses = g_array_new (FALSE, FALSE, sizeof (Pause)),
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .arrived = g_ptr_array_new (),
    .sorted = g_ptr_array_new (),
  };
  if (has_engine)
    self->kind.name = KIND_STREAM;
  return self;
}

static void
free_items (GPtrArray *items, guint first)
{
  for (guint i = first; i < items->len; i++)
    g_free (items->pdata[i]);
  g_ptr_array_unref (items);
}

void
muxer_free (Muxer *self)
{
  free_items (self->arrived, 0);
  free_items (self->sorted, self->n_dispatched);
  g_ptr_array_unref (self->producers);
  g_array_unref (self->pauses);
  g_free (self);
}

static void
note_kind (Muxer *self)
{
  if (self->has_engine && !self->has_noted_kind)
    event_emit_note (self->sink, "The samples of streams are the kind \"" KIND_STREAM "\", apart from the "
                                 "engine's. With --engine none they are \"cpu\".");
  self->has_noted_kind = true;
}

/* GTK writes 0 for an unknown timestamp, which would stretch the recording back to boot time. The end time of
 * such a mark is still correct. */
static void
fix_time (Producer *self, Event *event)
{
  if (event->time_ns >= self->start_ns)
    self->last_ns = event->time_ns;
  else if (event->type == EVENT_MARK)
    {
      event->time_ns = MAX (event->time_ns + event->mark.duration_ns, self->last_ns);
      event->mark.duration_ns = 0;
    }
  else if (event->time_ns != TIME_UNKNOWN)
    event->time_ns = self->last_ns;
}

static void
forward_event (const Event *event, gpointer data)
{
  Producer *producer = data;
  Muxer *self = producer->muxer;
  Event ours = *event;

  if (event->type == EVENT_FACT ||
      (self->has_engine && (event->type == EVENT_FORK || event->type == EVENT_EXIT)))
    return;
  fix_time (producer, &ours);
  if (event->type == EVENT_KIND)
    producer->has_own_kind = true;
  else if (event->type == EVENT_COUNTER)
    ours.counter.id = COUNTER_BASE | id_pair (producer->number, (uint32_t) event->counter.id);
  else if (event->type == EVENT_SAMPLE && !producer->has_own_kind)
    {
      note_kind (self);
      ours.sample.kind = &self->kind;
    }
  event_emit (self->sink, &ours);
}

Producer *
muxer_add_producer (Muxer *self, const char *name)
{
  Producer *producer = g_new0 (Producer, 1);

  producer->muxer = self;
  producer->name = g_strdup (name);
  producer->number = (uint16_t) self->producers->len;
  producer->start_ns = 1;
  producer->last_ns = clock_now_ns ();
  producer->sink = (EventSink){ forward_event, producer };
  producer->decoder = syscap_decoder_new (&producer->sink, NULL, producer->number);
  g_ptr_array_add (self->producers, producer);
  return producer;
}

void
producer_start_now (Producer *self)
{
  self->start_ns = clock_now_ns ();
}

void
muxer_set_sampling (Muxer *self, bool on)
{
  const Pause pause = { clock_now_ns (), INT64_MAX };
  Pause *last = self->pauses->len > 0 ? &g_array_index (self->pauses, Pause, self->pauses->len - 1) : NULL;
  const bool is_paused = last != NULL && last->to_ns == INT64_MAX;

  if (on && is_paused)
    last->to_ns = pause.from_ns;
  else if (!on && !is_paused)
    g_array_append_val (self->pauses, pause);
}

static bool
fell_in_pause (const Muxer *self, const SyscapFrame *frame)
{
  if (frame->type != SYSCAP_SAMPLE && frame->type != SYSCAP_MARK && frame->type != SYSCAP_LOG &&
      frame->type != SYSCAP_CTRSET && frame->type != SYSCAP_ALLOCATION)
    return false;
  for (guint i = self->pauses->len; i > 0; i--)
    {
      const Pause *pause = &g_array_index (self->pauses, Pause, i - 1);

      if (frame->time_ns >= pause->from_ns)
        return frame->time_ns < pause->to_ns;
    }
  return false;
}

static void
queue (Muxer *self, const Item *head, const void *bytes, size_t size)
{
  Item *item = g_malloc (sizeof (Item) + size);

  *item = *head;
  memcpy (item->bytes, bytes, size);
  item->frame.body = cursor_init (item->bytes, size, item->frame.byte_order);

  HOLD_LOCK (&self->lock);
  g_ptr_array_add (self->arrived, item);
}

static size_t
get_item_size (const SyscapFrame *frame)
{
  return sizeof (Item) + cursor_remaining (&frame->body);
}

void
producer_queue_frame (const SyscapFrame *frame, gpointer data)
{
  Producer *self = data;
  const int64_t now_ns = clock_now_ns ();

  /* A future timestamp comes from another clock, and must not delay the frames behind it. */
  int64_t due_ns = MIN (frame->time_ns, now_ns);

  if (frame->type == SYSCAP_FILE_CHUNK || (frame->time_ns <= now_ns && fell_in_pause (self->muxer, frame)))
    return;
  if (frame->ring == self->last_ring)
    due_ns = MAX (due_ns, self->last_due_ns);
  self->last_ring = frame->ring;
  self->last_due_ns = due_ns;
  self->n_queued_bytes += get_item_size (frame);
  queue (self->muxer, &(Item){ due_ns, self, *frame }, frame->body.at, cursor_remaining (&frame->body));
}

void
producer_queue_note (Producer *self, const char *format, ...)
{
  g_autoptr (GString) text = g_string_new (self->name);
  va_list arguments;

  va_start (arguments, format);
  g_string_append_vprintf (g_string_append_c (text, ' '), format, arguments);
  va_end (arguments);
  queue (self->muxer, &(Item){ 0 }, text->str, text->len + 1);
}

void
producer_queue_end (const GError *error, gpointer data)
{
  if (error != NULL)
    producer_queue_note (data, "was cut off: %s. What came before is kept.", error->message);
}

bool
producer_is_ahead (const Producer *self)
{
  return self->n_queued_bytes >= MAX_QUEUED_BYTES;
}

static int
compare_items (gconstpointer a, gconstpointer b)
{
  const Item *left = *(Item *const *) a;
  const Item *right = *(Item *const *) b;

  return (left->due_ns > right->due_ns) - (left->due_ns < right->due_ns);
}

static bool
take_arrived (Muxer *self)
{
  HOLD_LOCK (&self->lock);
  if (self->arrived->len == 0)
    return false;
  g_ptr_array_remove_range (self->sorted, 0, self->n_dispatched);
  self->n_dispatched = 0;
  g_ptr_array_extend (self->sorted, self->arrived, NULL, NULL);
  g_ptr_array_set_size (self->arrived, 0);
  return true;
}

int64_t
muxer_dispatch (Muxer *self, int64_t until_ns, const EventSink *sink)
{
  self->sink = sink;
  if (take_arrived (self))
    g_ptr_array_sort (self->sorted, compare_items); /* which is stable */
  for (; self->n_dispatched < self->sorted->len; self->n_dispatched++)
    {
      Item *item = self->sorted->pdata[self->n_dispatched];

      if (item->due_ns > until_ns)
        return item->due_ns;
      if (item->producer == NULL)
        event_emit_note (sink, "%s", (const char *) item->bytes);
      else
        {
          syscap_decoder_decode (item->producer->decoder, &item->frame);
          item->producer->n_queued_bytes -= get_item_size (&item->frame);
        }
      g_free (item);
    }
  return INT64_MAX;
}

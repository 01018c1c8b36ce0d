/* Lets a reader keep decoding while a second thread passes its samples to the sink. The sink gets every event
 * in order and from one thread at a time. Only samples whose stack is all addresses are queued; any other
 * event flushes the queue and is delivered on the caller's thread. Use it from one thread. */
#pragma once

#include "lib/event.h"

typedef struct SinkThread SinkThread;

SinkThread *sink_thread_new (EventSink sink);

/* Flushes first. */
void sink_thread_free (SinkThread *self);

/* A sample's `comm` must stay valid until the next flush. Queued samples lose `n_late`. */
EventSink sink_thread_get_sink (SinkThread *self);

/* Returns when the sink has had every event. */
void sink_thread_flush (SinkThread *self);

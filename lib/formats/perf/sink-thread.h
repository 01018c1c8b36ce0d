/* Lets a reader go on decoding while a second thread passes its samples to the sink. The sink still gets
 * every event in order and from one thread at a time: whatever is not a plain chain of addresses waits for
 * the samples before it, and is passed on by the caller. Use it from one thread. */
#pragma once

#include "lib/event.h"

typedef struct SinkThread SinkThread;

SinkThread *sink_thread_new (EventSink sink);

/* Flushes it first. */
void sink_thread_free (SinkThread *self);

/* A sample's `comm` must last until the next flush. */
EventSink sink_thread_get_sink (SinkThread *self);

/* Returns when the sink has had every event. */
void sink_thread_flush (SinkThread *self);

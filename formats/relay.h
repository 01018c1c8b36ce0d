/* Lets a reader go on decoding while a second thread passes its samples to the sink. The sink still gets
 * every event in order and from one thread at a time: whatever is not a plain chain of addresses waits for
 * the samples before it, and is passed on by the caller. Use it from one thread. */
#pragma once

#include "event.h"

typedef struct Relay Relay;

Relay *relay_new (EventSink sink);

/* Flushes it first. */
void relay_free (Relay *self);

/* A sample's `comm` must last until the next flush. */
EventSink relay_get_sink (Relay *self);

/* Returns when the sink has had every event. */
void relay_flush (Relay *self);

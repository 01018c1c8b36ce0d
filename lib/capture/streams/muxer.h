/* Puts the frames of several producers of Sysprof captures into one time order, and turns them into events
 * in which no two producers' counters or JIT addresses collide. One thread at a time queues, while another
 * may dispatch. */
#pragma once

#include "lib/formats/syscap/syscap.h"

typedef struct Muxer Muxer;
typedef struct Producer Producer;

/* The kind of producers' samples when an engine records `cpu`: one kind would count the same time twice. */
#define KIND_STREAM "stream"

/* With `has_engine`, producers' fork and exit events are dropped in favor of the engine's. */
Muxer *muxer_new (bool has_engine);
void muxer_free (Muxer *self);

/* Add all producers before the first dispatch. The muxer owns the result. `name` prefixes its warnings. */
Producer *muxer_add_producer (Muxer *self, const char *name);

/* Declares that the producer has not started yet, so earlier timestamps in its frames are invalid. */
void producer_start_now (Producer *self);

/* Frames timestamped while sampling was off are dropped whenever they arrive, except definitions and names.
 * Sampling starts on. */
void muxer_set_sampling (Muxer *self, bool on);

/* A SyscapFrameFunc whose data is a Producer. The frames of one stream or ring stay in their order. */
void producer_queue_frame (const SyscapFrame *frame, gpointer data);

/* A CaptureEndFunc whose data is a Producer: an error becomes a warning. */
void producer_queue_end (const GError *error, gpointer data);

void producer_queue_note (Producer *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Whether so many of the producer's frames await dispatch that reading should pause. */
bool producer_is_ahead (const Producer *self);

/* As FeedClass.dispatch. */
int64_t muxer_dispatch (Muxer *self, int64_t until_ns, const EventSink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Muxer, muxer_free)

/* The ring buffer through which one thread of a program sends Sysprof frames. The program can overwrite all
 * of it at any time, so its contents are untrusted. Use it from one thread at a time. */
#pragma once

#include "lib/capture/streams/muxer.h"

typedef struct CaptureRing CaptureRing;

/* The caller sends and closes `*their_fd`. `number` becomes each frame's `ring`. NULL on failure. */
CaptureRing *capture_ring_new (Producer *producer, uint32_t number, int *their_fd);
void capture_ring_free (CaptureRing *self);

/* Queues the frames written so far. False if the thread has sent its last frame or has damaged the ring. */
bool capture_ring_drain (CaptureRing *self);

/* Whether no process has the ring open or mapped. A process that exits or execs sends no last frame. */
bool capture_ring_is_abandoned (const CaptureRing *self);

/* The ring through which one thread of a program sends frames to Sysprof. The program can write all of it
 * at any time, so nothing in it is believed. Use it from one thread at a time. */
#pragma once

#include "lib/capture/streams/muxer.h"

typedef struct CaptureRing CaptureRing;

/* `*their_fd` is for the caller to send and close. `number` goes into its frames. NULL on failure. */
CaptureRing *capture_ring_new (Producer *producer, uint32_t number, int *their_fd);
void capture_ring_free (CaptureRing *self);

/* Queues what has been written. False if the thread has said that it ends, or has damaged the ring. */
bool capture_ring_drain (CaptureRing *self);

/* Whether no process has it any more. One that exits or execs does not say so. */
bool capture_ring_is_abandoned (const CaptureRing *self);

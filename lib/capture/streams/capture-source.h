/* A GSource that reads a Sysprof capture from a non-blocking descriptor and hands on its frames. Each
 * dispatch reads a bounded amount, so the sources of a context take turns. Use it from the thread that
 * iterates its context. */
#pragma once

#include "lib/formats/syscap/stream.h"

typedef struct CaptureSource CaptureSource;

/* The final callback. `error` is NULL if the stream ended between frames, or if we ended it while it still
 * had a writer. */
typedef void (*CaptureEndFunc) (const GError *error, gpointer data);

/* Takes `fd`, and closes it at the end of the stream. A regular file has no end: it is followed as it
 * grows, from its present offset, which stays as it is. The result is a GSource, to attach and unref. */
CaptureSource *capture_source_new (int fd, SyscapFrameFunc on_frame, CaptureEndFunc on_end, gpointer data);

/* Suspends or resumes reading. */
void capture_source_set_held (CaptureSource *self, bool is_held);

/* The file descriptor to poll; -1 if the source is held, has ended, or is at the end of a regular file, whose
 * growth poll() does not report. */
int capture_source_get_poll_fd (const CaptureSource *self);

/* Whether it has ended, or has read all that its regular file holds. */
bool capture_source_is_at_end (const CaptureSource *self);

uint64_t capture_source_get_n_read (const CaptureSource *self);

/* The bytes that have been written so far, read or not. */
uint64_t capture_source_get_n_written (const CaptureSource *self);

/* Ends the stream at the current position, if it has not ended yet. */
void capture_source_end (CaptureSource *self);

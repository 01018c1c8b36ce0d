/* Splits a Sysprof capture, fed in chunks of any size, into frames. Use it from one thread. A header may
 * recur between frames, as it does when several writers share a file descriptor. */
#pragma once

#include "lib/formats/syscap/syscap.h"

typedef struct SyscapStream SyscapStream;

/* The frame is valid only during the call. */
typedef void (*SyscapFrameFunc) (const SyscapFrame *frame, gpointer data);

SyscapStream *syscap_stream_new (SyscapFrameFunc func, gpointer data);

/* For frames of this machine's byte order that no header precedes. */
SyscapStream *syscap_stream_new_headless (SyscapFrameFunc func, gpointer data);
void syscap_stream_free (SyscapStream *self);

/* Fails at invalid data, after delivering the frames before it. Do not call it again after a failure. */
bool syscap_stream_feed (SyscapStream *self, const void *bytes, size_t size, GError **error);

/* Fails if the bytes so far end inside a frame or a header. */
bool syscap_stream_check_end (const SyscapStream *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (SyscapStream, syscap_stream_free)

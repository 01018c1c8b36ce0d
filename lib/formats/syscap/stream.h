/* Splits a Sysprof capture into frames, however the reads happen to fall. Another header may stand
 * between two frames, as it does where several writers share a descriptor. Use it from one thread. */
#pragma once

#include "lib/formats/syscap/syscap.h"

typedef struct SyscapStream SyscapStream;

/* The frame is valid only during the call. */
typedef void (*SyscapFrameFunc) (const SyscapFrame *frame, gpointer data);

SyscapStream *syscap_stream_new (SyscapFrameFunc func, gpointer data);

/* For frames of this machine's byte order that no header precedes. */
SyscapStream *syscap_stream_new_headless (SyscapFrameFunc func, gpointer data);
void syscap_stream_free (SyscapStream *self);

/* Fails where the stream stops making sense, after the frames before that. Feed it no more then. */
bool syscap_stream_feed (SyscapStream *self, const void *bytes, size_t size, GError **error);

/* Fails if the bytes so far end inside a frame or a header. */
bool syscap_stream_check_end (const SyscapStream *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (SyscapStream, syscap_stream_free)

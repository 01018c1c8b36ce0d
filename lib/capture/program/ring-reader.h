/* Copies finished records out of the buffer that profiled programs write to. It never waits for a writer, and
 * on any contents it stays in bounds and does bounded work. Use it from one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "preload/records.h"

#define RING_MAX_RECORD_BYTES (STASHPROF_MAX_RECORD_SLOTS_ * STASHPROF_SLOT_BYTES_)

typedef struct RingReader RingReader;

/* The buffer starts zeroed, and outlives the reader. Free the reader with g_free(). */
RingReader *ring_reader_new (StashprofBuffer_ *buffer);

/* Returns how many bytes of whole records it has copied; `capacity` is at least RING_MAX_RECORD_BYTES. A
 * record that was finished before another was begun comes before it. `*has_more` says whether to call again.
 */
size_t ring_reader_read (RingReader *self, uint8_t *bytes, size_t capacity, bool *has_more);

/* Whether a program has overwritten the buffer's positions. Nothing is read after that. */
bool ring_reader_is_damaged (const RingReader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (RingReader, g_free)

/* Keeps the newest segments of a recording in a fixed amount of memory, each packed in our own
 * format. One thread at a time uses it. */
#pragma once

#include "lib/formats/format.h"

typedef struct SegmentRing SegmentRing;

SegmentRing *segment_ring_new (size_t size_bytes);
void segment_ring_free (SegmentRing *self);

/* How large a segment should grow before it is ended. */
size_t segment_ring_get_segment_bytes (const SegmentRing *self);

/* Drops the oldest segments to make room, but always keeps the previous one, since `segment` may be nearly
 * empty. */
void segment_ring_add (SegmentRing *self, Recording *segment);

/* Whether any segment has been dropped. */
bool segment_ring_has_wrapped (const SegmentRing *self);

/* Writes all segments, and does not finish the output. For a format other than our own, they are first
 * unpacked in memory. */
bool segment_ring_write (const SegmentRing *self, const Format *format, Output *output, GError **error);

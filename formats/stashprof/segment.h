/* Takes the tables of one .stashprof segment into a recording, after whatever is there already.
 * Use it from the thread that adds to the recording. */
#pragma once

#include "analysis/joiner.h"
#include "base/allowance.h"

typedef struct Segment Segment;

/* Begins a part of the joiner, which outlives it. */
Segment *segment_new (Joiner *joiner);
void segment_free (Segment *self);

/* Reads a chunk's plain bytes. On failure the rows before the bad one have been added. */
bool
segment_read_chunk (Segment *self, const uint8_t *bytes, size_t size, Allowance *allowance, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Segment, segment_free)

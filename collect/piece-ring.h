/* Keeps the newest pieces of a recording in a fixed amount of memory, each packed as one segment of our
 * own format. One thread at a time uses it. */
#pragma once

#include "formats/format.h"

typedef struct PieceRing PieceRing;

PieceRing *piece_ring_new (size_t size_bytes);
void piece_ring_free (PieceRing *self);

/* How large a piece should grow before it is cut. */
size_t piece_ring_get_piece_bytes (const PieceRing *self);

/* Drops the oldest pieces to make room, but never the one before this: that may be all but empty. */
void piece_ring_add (PieceRing *self, Recording *piece);

/* Whether it has dropped any. */
bool piece_ring_has_wrapped (const PieceRing *self);

/* Writes all that it holds, and does not finish the output. Any other format than our own takes the memory
 * to unpack that. */
bool piece_ring_write (const PieceRing *self, const Format *format, Output *output, GError **error);

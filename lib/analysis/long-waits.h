/* A long wait is recorded in pieces, so that it shows while it lasts, and only the last knows who ended
 * it. This puts them together again. Any thread may make one; it never changes. */
#pragma once

#include "lib/model/samples.h"

typedef struct LongWaits LongWaits;

/* Indices of samples. */
typedef struct
{
  size_t first;
  size_t last;
} WaitPieces;

/* For the first `length` samples of a kind that is like `wait`. */
LongWaits *long_waits_new (const Samples *samples, size_t length);
void long_waits_free (LongWaits *self);

/* Both are `index` for a wait that is in one piece. */
WaitPieces long_waits_find (const LongWaits *self, size_t index);

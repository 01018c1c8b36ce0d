/* Finds the samples that make up one wait. A long wait is recorded as several samples, so that it is visible
 * before it ends, and only the last has the waker. Any thread may create a LongWaits; it never changes. */
#pragma once

#include "lib/model/samples.h"

typedef struct LongWaits LongWaits;

/* Indices of samples. */
typedef struct
{
  size_t first;
  size_t last;
} WaitParts;

/* For the first `length` samples of a kind that is like `wait`. */
LongWaits *long_waits_new (const Samples *samples, size_t length);
void long_waits_free (LongWaits *self);

/* The first and last sample of the wait that includes sample `index`. */
WaitParts long_waits_find (const LongWaits *self, size_t index);

/* Maps addresses to the ranges that hold them. Where ranges overlap, the one added last wins.
 * A zeroed struct is an empty map. Use it from one thread. */
#pragma once

#include "lib/util/id-map.h"

#include "lib/util/sum.h"

typedef struct
{
  uint64_t start;
  uint64_t end;
  uint32_t id;    /* the caller's */
  uint32_t order; /* of addition */
} Range;

typedef struct
{
  GArray *ranges; /* Range: disjoint and sorted up to `n_settled`, then as they were added */
  guint n_settled;
  uint32_t n_added;
} RangeMap;

void range_map_clear (RangeMap *self);

/* An empty range is left out. */
void range_map_add (RangeMap *self, uint64_t start, uint64_t end, uint32_t id);

/* ID_NONE outside every range. The first call after an addition sorts the map. */
uint32_t range_map_lookup (RangeMap *self, uint64_t address);

/* The end of `size` bytes at `start`, without wrapping. */
static inline uint64_t
range_end (uint64_t start, uint64_t size)
{
  return sum_capped (start, size);
}

static inline int
compare_u64 (uint64_t a, uint64_t b)
{
  return (a > b) - (a < b);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (RangeMap, range_map_clear)

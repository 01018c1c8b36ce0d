#include "lib/symbols/range-map.h"

#include "lib/util/min-heap.h"
#include "lib/util/sort.h"

void
range_map_clear (RangeMap *self)
{
  g_clear_pointer (&self->ranges, g_array_unref);
  *self = (RangeMap){ 0 };
}

void
range_map_add (RangeMap *self, uint64_t start, uint64_t end, uint32_t id)
{
  if (start >= end)
    return;

  const Range range = { .start = start, .end = end, .id = id, .order = self->n_added++ };

  if (self->ranges == NULL)
    self->ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  g_array_append_val (self->ranges, range);
}

static bool
is_newer (const void *a, const void *b)
{
  return ((const Range *) a)->order > ((const Range *) b)->order;
}

/* Sorts the ranges and makes them disjoint: sweeps upwards, keeping at each address the newest range. */
static void
make_disjoint (RangeMap *self)
{
  g_autoptr (GArray) added = g_steal_pointer (&self->ranges);
  const Range *ranges = &g_array_index (added, Range, 0);
  g_autofree Range *open = g_new (Range, added->len); /* a heap of those that have begun, the newest on top */
  size_t n_open = 0;
  uint64_t at = 0;

  sort_by_leading_u64 (added);
  self->ranges = g_array_sized_new (FALSE, FALSE, sizeof (Range), added->len);
  for (guint next = 0; next < added->len || n_open > 0;)
    {
      if (n_open == 0)
        at = ranges[next].start;
      while (next < added->len && ranges[next].start <= at)
        min_heap_push (open, n_open++, &ranges[next++], sizeof *open, is_newer);

      Range part = open[0];

      part.start = at;
      if (next < added->len)
        part.end = MIN (part.end, ranges[next].start);
      g_array_append_val (self->ranges, part);
      at = part.end;
      while (n_open > 0 && open[0].end <= at)
        {
          const Range last = open[--n_open];

          min_heap_replace_top (open, n_open, &last, sizeof last, is_newer);
        }
    }
  self->n_settled = self->ranges->len;
}

uint32_t
range_map_lookup (RangeMap *self, uint64_t address)
{
  if (self->ranges == NULL)
    return ID_NONE;
  if (self->n_settled < self->ranges->len)
    make_disjoint (self);

  const guint n_below = sorted_count_up_to (self->ranges, address);
  const Range *range = n_below > 0 ? &g_array_index (self->ranges, Range, n_below - 1) : NULL;

  return range != NULL && address < range->end ? range->id : ID_NONE;
}

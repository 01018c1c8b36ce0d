#include "lib/symbols/range-map.h"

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

/* A heap of ranges, with the one added last on top. */
typedef struct
{
  const Range **items;
  size_t length;
} Heap;

static void
heap_push (Heap *self, const Range *range)
{
  size_t at = self->length++;

  for (; at > 0 && self->items[(at - 1) / 2]->order < range->order; at = (at - 1) / 2)
    self->items[at] = self->items[(at - 1) / 2];
  self->items[at] = range;
}

static void
heap_pop (Heap *self)
{
  const Range *last = self->items[--self->length];
  size_t at = 0;

  for (size_t child = 1; child < self->length; at = child, child = 2 * at + 1)
    {
      if (child + 1 < self->length && self->items[child + 1]->order > self->items[child]->order)
        child++;
      if (self->items[child]->order <= last->order)
        break;
      self->items[at] = self->items[child];
    }
  self->items[at] = last;
}

/* Sweeps the addresses upwards, and keeps of each range only the pieces in which it wins. */
static void
settle (RangeMap *self)
{
  g_autoptr (GArray) added = g_steal_pointer (&self->ranges);
  const Range *ranges = &g_array_index (added, Range, 0);
  g_autofree const Range **items = g_new (const Range *, added->len);
  Heap open = { .items = items };
  uint64_t at = 0;

  sort_by_leading_u64 (added);
  self->ranges = g_array_sized_new (FALSE, FALSE, sizeof (Range), added->len);
  for (guint next = 0; next < added->len || open.length > 0;)
    {
      if (open.length == 0)
        at = ranges[next].start;
      while (next < added->len && ranges[next].start <= at)
        heap_push (&open, &ranges[next++]);

      Range piece = *open.items[0];

      piece.start = at;
      if (next < added->len)
        piece.end = MIN (piece.end, ranges[next].start);
      g_array_append_val (self->ranges, piece);
      at = piece.end;
      while (open.length > 0 && open.items[0]->end <= at)
        heap_pop (&open);
    }
  self->n_settled = self->ranges->len;
}

uint32_t
range_map_lookup (RangeMap *self, uint64_t address)
{
  if (self->ranges == NULL)
    return ID_NONE;
  if (self->n_settled < self->ranges->len)
    settle (self);

  const guint n_below = sorted_count_near (self->ranges, address, &self->last_count);
  const Range *range = n_below > 0 ? &g_array_index (self->ranges, Range, n_below - 1) : NULL;

  return range != NULL && address < range->end ? range->id : ID_NONE;
}

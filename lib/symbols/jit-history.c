#include "lib/symbols/jit-history.h"

#include "lib/os/thread.h"
#include "lib/util/input-limits.h"
#include "lib/util/sort.h"

/* Not a valid address, nor a round number that a broken stack is likely to contain. */
#define FIRST_REUSE_OFFSET UINT64_C (0x1d3b000000000000)

typedef struct
{
  uint64_t start;
  uint64_t offset;
  int64_t since_ns;
  const char *name;
  uint32_t size;
  uint32_t n_older; /* 1 + the index of the newest function that this replaced, or 0 */
} JitFunction;

/* An address range, and the newest function there. */
typedef struct
{
  uint64_t start;
  uint64_t end;
  uint32_t function;
} Extent;

/* Where the offsets of a function that replaced another begin. */
typedef struct
{
  uint64_t offset;
  uint32_t function;
} Reuse;

struct JitHistory
{
  pthread_mutex_t lock;
  GArray *functions;
  GTree *extents; /* disjoint; not a RangeMap, which would be sorted anew after each addition */
  GArray *reuses; /* sorted */
  uint64_t next_offset;
  GStringChunk *text;
};

static int
compare_ends (gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
  return compare_u64 (((const Extent *) a)->end, ((const Extent *) b)->end);
}

JitHistory *
jit_history_new (void)
{
  JitHistory *self = g_new0 (JitHistory, 1);

  pthread_mutex_init (&self->lock, NULL);
  self->functions = g_array_new (FALSE, FALSE, sizeof (JitFunction));
  self->extents = g_tree_new_full (compare_ends, NULL, g_free, NULL);
  self->reuses = g_array_new (FALSE, FALSE, sizeof (Reuse));
  self->next_offset = FIRST_REUSE_OFFSET;
  self->text = g_string_chunk_new (16 << 10);
  return self;
}

void
jit_history_free (JitHistory *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->functions);
  g_tree_unref (self->extents);
  g_array_unref (self->reuses);
  g_string_chunk_free (self->text);
  pthread_mutex_destroy (&self->lock);
  g_free (self);
}

static const JitFunction *
function_at (const JitHistory *self, uint32_t index)
{
  return &g_array_index (self->functions, JitFunction, index);
}

static bool
holds (const JitFunction *function, uint64_t address)
{
  return address >= function->start && address - function->start < function->size;
}

/* The lowest extent that overlaps the range, or NULL. */
static Extent *
find_extent (const JitHistory *self, uint64_t start, uint64_t end)
{
  GTreeNode *node = g_tree_upper_bound (self->extents, &(Extent){ .end = start });
  Extent *extent = node != NULL ? g_tree_node_key (node) : NULL;

  return extent != NULL && extent->start < end ? extent : NULL;
}

static void
add_extent (JitHistory *self, Extent extent)
{
  g_tree_insert (self->extents, g_memdup2 (&extent, sizeof extent), NULL);
}

/* Removes a range from the extents, and returns `n_older` for the function that will fill it. */
static uint32_t
clear_range (JitHistory *self, uint64_t start, uint64_t end)
{
  uint32_t n_older = 0;

  for (Extent *extent; (extent = find_extent (self, start, end)) != NULL;)
    {
      n_older = MAX (n_older, extent->function + 1);
      if (extent->start < start)
        add_extent (self, (Extent){ extent->start, start, extent->function });
      if (extent->end > end)
        extent->start = end;
      else
        g_tree_remove (self->extents, extent);
    }
  return n_older;
}

void
jit_history_add (
    JitHistory *self, uint64_t start, uint64_t size, const char *name, size_t name_length, int64_t since_ns)
{
  const uint64_t end = range_end (start, MIN (size, UINT32_MAX));

  if (start == end)
    return;

  HOLD_LOCK (&self->lock);
  const uint32_t index = self->functions->len;
  JitFunction function = {
    .start = start,
    .offset = start,
    .since_ns = since_ns,
    .name = g_string_chunk_insert_len (self->text, name, MIN (name_length, LIMIT_NAME_BYTES)),
    .size = (uint32_t) (end - start),
    .n_older = clear_range (self, start, end),
  };

  if (function.n_older > 0)
    {
      function.offset = self->next_offset;
      self->next_offset += function.size;
      g_array_append_vals (self->reuses, &(Reuse){ function.offset, index }, 1);
    }
  add_extent (self, (Extent){ start, end, index });
  g_array_append_val (self->functions, function);
}

bool
jit_history_advance (JitHistory *self, int64_t time_ns, uint32_t *n_functions)
{
  bool has_replaced = false;

  HOLD_LOCK (&self->lock);
  while (*n_functions < self->functions->len && function_at (self, *n_functions)->since_ns <= time_ns)
    has_replaced |= function_at (self, (*n_functions)++)->n_older > 0;
  return has_replaced;
}

/* The newest of the first `n_functions` that holds `address`, or NULL. */
static const JitFunction *
find_newest (const JitHistory *self, uint32_t n_functions, uint64_t address)
{
  const Extent *extent = find_extent (self, address, range_end (address, 1));

  for (uint32_t n_left = extent != NULL ? extent->function + 1 : 0; n_left > 0;)
    {
      const JitFunction *function = function_at (self, n_left - 1);

      if (!holds (function, address))
        n_left--;
      else if (n_left > n_functions)
        n_left = MIN (function->n_older, n_functions);
      else
        return function;
    }
  return NULL;
}

bool
jit_history_locate (JitHistory *self, uint32_t n_functions, uint64_t address, uint64_t *offset)
{
  /* Skip the lock in the common case: a garbage address from a broken stack, in a process without a JIT. */
  if (n_functions == 0)
    return false;

  HOLD_LOCK (&self->lock);
  const JitFunction *function = find_newest (self, n_functions, address);

  if (function != NULL)
    *offset = function->offset + (address - function->start);
  return function != NULL;
}

static const JitFunction *
find_oldest (const JitHistory *self, uint64_t address)
{
  const JitFunction *function = find_newest (self, self->functions->len, address);

  for (uint32_t i = 0; function != NULL && i < function->n_older; i++)
    if (holds (function_at (self, i), address))
      return function_at (self, i);
  return function;
}

static const JitFunction *
find_by_offset (JitHistory *self, uint64_t offset)
{
  if (offset < FIRST_REUSE_OFFSET || offset >= self->next_offset)
    return find_oldest (self, offset);

  const guint n_below = sorted_count_up_to (self->reuses, offset);

  return function_at (self, g_array_index (self->reuses, Reuse, n_below - 1).function);
}

bool
jit_history_lookup (JitHistory *self, uint64_t offset, TableSymbol *symbol)
{
  HOLD_LOCK (&self->lock);
  const JitFunction *function = find_by_offset (self, offset);

  if (function != NULL)
    *symbol = (TableSymbol){ function->start, function->start + function->size, function->name, NULL };
  return function != NULL;
}

uint32_t
jit_history_get_length (JitHistory *self)
{
  HOLD_LOCK (&self->lock);

  return self->functions->len;
}

#include "lib/os/table-pool.h"

#include <string.h>

#include "lib/os/thread.h"
#include "lib/util/memory.h"

enum
{
  N_KEPT = 2, /* what one profile takes */
};

typedef struct
{
  uint64_t *table; /* or NULL */
  size_t length;
} Spare;

struct TablePool
{
  pthread_mutex_t lock;
  Spare spares[N_KEPT];
};

TablePool *
table_pool_new (void)
{
  TablePool *self = g_new (TablePool, 1);

  *self = (TablePool){ .lock = PTHREAD_MUTEX_INITIALIZER };
  return self;
}

void
table_pool_free (TablePool *self)
{
  for (size_t i = 0; self != NULL && i < N_KEPT; i++)
    g_free (self->spares[i].table);
  g_free (self);
}

static uint64_t *
take_spare (TablePool *self, size_t length)
{
  HOLD_LOCK (&self->lock);
  for (size_t i = 0; i < N_KEPT; i++)
    if (self->spares[i].table != NULL && self->spares[i].length == length)
      return g_steal_pointer (&self->spares[i].table);
  return NULL;
}

uint64_t *
table_pool_take (TablePool *self, size_t length)
{
  uint64_t *table = self != NULL ? take_spare (self, length) : NULL;

  return table != NULL ? memset (table, 0, length * sizeof *table) : memory_new_table (length, sizeof *table);
}

/* Returns the table that it pushes out, if any. */
static uint64_t *
keep (TablePool *self, Spare spare)
{
  HOLD_LOCK (&self->lock);
  for (size_t i = 0; i < N_KEPT && spare.table != NULL; i++)
    {
      const Spare older = self->spares[i];

      self->spares[i] = spare;
      spare = older;
    }
  return spare.table;
}

void
table_pool_return (TablePool *self, uint64_t *table, size_t length)
{
  g_free (self != NULL ? keep (self, (Spare){ table, length }) : table);
}

/* One zeroed state for each CPU that a trace names, however high its number. Use it from one thread. */
#pragma once

#include "lib/util/id-map.h"

typedef struct
{
  IdMap index;
  GPtrArray *states;
  size_t state_size;
} CpuTable;

/* `free_state` also frees the state itself, with g_free(). */
static inline void
cpu_table_init (CpuTable *self, size_t state_size, GDestroyNotify free_state)
{
  *self = (CpuTable){ .states = g_ptr_array_new_with_free_func (free_state), .state_size = state_size };
}

static inline void
cpu_table_clear (CpuTable *self)
{
  id_map_clear (&self->index);
  g_ptr_array_unref (self->states);
}

static inline gpointer
cpu_table_get (CpuTable *self, int32_t cpu)
{
  uint32_t index = id_map_lookup (&self->index, (uint32_t) cpu);

  if (G_UNLIKELY (index == ID_NONE))
    {
      index = self->states->len;
      g_ptr_array_add (self->states, g_malloc0 (self->state_size));
      id_map_insert (&self->index, (uint32_t) cpu, index);
    }
  return self->states->pdata[index];
}

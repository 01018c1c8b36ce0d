#include "proc/address-space.h"

typedef struct
{
  EventMap map; /* its path is a GRefString */
  Binary *binary;
  bool is_looked_up;
} Mapping;

/* Sorted and disjoint. A fork shares them until either side changes its own. */
typedef struct
{
  GArray *mappings;
  uint32_t n_owners;
} Layout;

struct AddressSpace
{
  SpaceContext *context;
  int32_t pid;
  uint64_t layout_id;
  Layout *layout;
  Binary *anonymous;
};

static void
mapping_clear (gpointer data)
{
  g_ref_string_release ((char *) ((Mapping *) data)->map.path);
}

static Mapping
mapping_copy (const Mapping *mapping)
{
  g_ref_string_acquire ((char *) mapping->map.path);
  return *mapping;
}

static Layout *
layout_new (void)
{
  Layout *layout = g_new (Layout, 1);

  layout->mappings = g_array_new (FALSE, FALSE, sizeof (Mapping));
  layout->n_owners = 1;
  g_array_set_clear_func (layout->mappings, mapping_clear);
  return layout;
}

AddressSpace *
address_space_new (SpaceContext *context, int32_t pid, const AddressSpace *parent)
{
  AddressSpace *self = g_new (AddressSpace, 1);

  *self = (AddressSpace){ .context = context, .pid = pid, .layout_id = ++context->last_layout_id };
  self->layout = parent != NULL ? parent->layout : layout_new ();
  self->layout->n_owners += parent != NULL;
  return self;
}

void
address_space_free (AddressSpace *self)
{
  if (self == NULL)
    return;
  if (--self->layout->n_owners == 0)
    {
      g_array_unref (self->layout->mappings);
      g_free (self->layout);
    }
  g_free (self);
}

static Mapping *
mapping_at (const AddressSpace *self, guint index)
{
  return &g_array_index (self->layout->mappings, Mapping, index);
}

static GArray *
begin_change (AddressSpace *self)
{
  self->layout_id = ++self->context->last_layout_id;
  if (self->layout->n_owners > 1)
    {
      Layout *own = layout_new ();

      for (guint i = 0; i < self->layout->mappings->len; i++)
        {
          const Mapping copy = mapping_copy (mapping_at (self, i));

          g_array_append_val (own->mappings, copy);
        }
      self->context->n_bytes += own->mappings->len * sizeof (Mapping);
      self->layout->n_owners--;
      self->layout = own;
    }
  return self->layout->mappings;
}

/* The index of the first mapping that ends above `address`. */
static guint
search (const AddressSpace *self, uint64_t address)
{
  guint low = 0;
  guint high = self->layout->mappings->len;

  while (low < high)
    {
      const guint middle = low + (high - low) / 2;

      if (mapping_at (self, middle)->map.end <= address)
        low = middle + 1;
      else
        high = middle;
    }
  return low;
}

static Mapping *
find (const AddressSpace *self, uint64_t address)
{
  const guint index = search (self, address);

  if (index == self->layout->mappings->len || mapping_at (self, index)->map.start > address)
    return NULL;
  return mapping_at (self, index);
}

/* Makes `address` a boundary between mappings, and returns the index of the first above it. */
static guint
split_at (AddressSpace *self, uint64_t address)
{
  const guint index = search (self, address);
  Mapping *lower = find (self, address);
  Mapping upper;

  if (lower == NULL || lower->map.start == address)
    return index;
  upper = mapping_copy (lower);
  upper.map.offset += address - upper.map.start;
  upper.map.start = lower->map.end = address;
  g_array_insert_val (self->layout->mappings, index + 1, upper);
  return index + 1;
}

void
address_space_unmap (AddressSpace *self, uint64_t start, uint64_t end)
{
  GArray *mappings;
  guint first;
  guint last;

  if (start >= end)
    return;
  mappings = begin_change (self);
  first = split_at (self, start);
  last = split_at (self, end);
  if (last > first)
    g_array_remove_range (mappings, first, last - first);
}

static bool
is_same_map (const EventMap *old, const EventMap *map, const char *path)
{
  return old->start == map->start && old->end == map->end && old->offset == map->offset &&
         old->inode == map->inode && g_str_equal (old->path, path) &&
         (map->build_id.size == 0 || build_id_matches (&old->build_id, &map->build_id));
}

void
address_space_map (AddressSpace *self, const EventMap *map)
{
  const char *path = map->path != NULL ? map->path : "";
  const Mapping *old = find (self, map->start);
  Mapping mapping = { .map = *map };

  if (map->start >= map->end || (old != NULL && is_same_map (&old->map, map, path)))
    return;
  mapping.map.path = g_ref_string_new (path);
  self->context->n_bytes += sizeof mapping;
  address_space_unmap (self, map->start, map->end);
  g_array_insert_val (self->layout->mappings, search (self, map->start), mapping);
}

const EventMap *
address_space_find (const AddressSpace *self, uint64_t address)
{
  const Mapping *mapping = find (self, address);

  return mapping != NULL ? &mapping->map : NULL;
}

bool
address_space_locate (AddressSpace *self, uint64_t address, Binary **binary, uint64_t *offset)
{
  Mapping *mapping = find (self, address);

  if (mapping != NULL && !mapping->is_looked_up)
    {
      mapping->binary = binary_store_get_file (self->context->binaries, &mapping->map, self->pid);
      mapping->is_looked_up = true;
    }
  if (mapping != NULL && mapping->binary != NULL)
    {
      /* The vDSO has no file, and old kernels put an address in its offset column. */
      const bool is_vdso = g_str_equal (mapping->map.path, "[vdso]");

      *binary = mapping->binary;
      *offset = address - mapping->map.start + (is_vdso ? 0 : mapping->map.offset);
      return true;
    }

  if (self->anonymous == NULL)
    self->anonymous = binary_store_add_anonymous (self->context->binaries, self->pid);
  *binary = self->anonymous;
  *offset = address;
  return mapping != NULL;
}

uint64_t
address_space_get_layout_id (const AddressSpace *self)
{
  return self->layout_id;
}

void
address_space_list_binaries (const AddressSpace *self, GHashTable *binaries)
{
  for (guint i = 0; i < self->layout->mappings->len; i++)
    if (mapping_at (self, i)->binary != NULL)
      g_hash_table_add (binaries, mapping_at (self, i)->binary);
  if (self->anonymous != NULL)
    g_hash_table_add (binaries, self->anonymous);
}

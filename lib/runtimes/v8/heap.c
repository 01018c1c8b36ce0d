#include "lib/runtimes/v8/heap.h"

enum
{
  WEAK_TAG = 2,
  ADDRESS_BITS = 47,
  MAX_TABLE_BYTES = 4 << 20,
  MAX_STRING_PARTS = 4096,

  /* Bits of a string's instance type. */
  STRING_FORM_MASK = 7,
  STRING_SEQUENTIAL = 0,
  STRING_CONS = 1,
  STRING_EXTERNAL = 2,
  STRING_SLICED = 3,
  STRING_THIN = 5,
  STRING_ONE_BYTE = 8,
  STRING_UNCACHED = 16, /* only a virtual call finds its characters */

  STRING_LENGTH = 12,
  STRING_FIRST = 16,  /* the characters, or the string that has the first of them */
  STRING_SECOND = 24, /* the rest of a cons, the start of a slice, or an external string's characters */
};

void
v8_heap_clear (V8Heap *self)
{
  id_map_clear (&self->instance_types);
  g_slist_free_full (self->kept, g_free);
  *self = (V8Heap){ .layout = self->layout, .memory = self->memory };
}

void *
v8_heap_keep (V8Heap *self, const void *bytes, size_t size)
{
  self->kept = g_slist_prepend (self->kept, g_memdup2 (bytes, size));
  self->kept_bytes += size + sizeof (GSList);
  return self->kept->data;
}

V8Positions
v8_heap_keep_positions (V8Heap *self, GArray *positions)
{
  const V8Positions kept = { v8_heap_keep (self, positions->data, positions->len * sizeof (V8Position)),
                             positions->len };

  g_array_unref (positions);
  return kept;
}

static uint64_t
read_number (V8Heap *self, uint64_t object, int64_t offset, size_t size)
{
  if (object % sizeof (uint64_t) != V8_HEAP_TAG || object >> ADDRESS_BITS != 0)
    return 0;
  return process_memory_read_number (self->memory, object - V8_HEAP_TAG + offset, size);
}

uint64_t
v8_heap_read_word (V8Heap *self, uint64_t object, int64_t offset)
{
  return read_number (self, object, offset, sizeof (uint64_t));
}

uint32_t
v8_heap_read_u32 (V8Heap *self, uint64_t object, int64_t offset)
{
  return read_number (self, object, offset, sizeof (uint32_t));
}

static V8Type
classify (const V8Heap *self, uint32_t instance_type)
{
  return instance_type < V8_N_INSTANCE_TYPES ? self->layout->types[instance_type] : V8_OTHER;
}

/* ID_NONE for a V8_OTHER. The maps of the others are in the read-only space, so they never move. An object
 * that has moved has its new address, untagged, in place of its map. */
static uint32_t
read_instance_type (V8Heap *self, uint64_t object)
{
  const int32_t offset = self->layout->map_instance_type;
  const uint64_t map = v8_heap_read_word (self, object, 0);
  uint32_t type = id_map_lookup (&self->instance_types, map);

  if (type != ID_NONE)
    return type;
  type = read_number (self, map, offset, sizeof (uint16_t));
  if (classify (self, type) == V8_OTHER ||
      classify (self, read_number (self, v8_heap_read_word (self, map, 0), offset, sizeof (uint16_t))) !=
          V8_MAP)
    return ID_NONE;
  id_map_insert (&self->instance_types, map, type);
  self->kept_bytes += sizeof (IdSlot);
  return type;
}

V8Type
v8_heap_read_type (V8Heap *self, uint64_t object)
{
  return classify (self, read_instance_type (self, object));
}

static uint32_t
read_length (V8Heap *self, uint64_t object, V8Type type)
{
  if (v8_heap_read_type (self, object) != type)
    return 0;
  return v8_to_integer (v8_heap_read_word (self, object, V8_ARRAY_LENGTH));
}

uint64_t
v8_heap_read_item (V8Heap *self, uint64_t array, int32_t index)
{
  if (index < 0 || (uint32_t) index >= read_length (self, array, V8_ARRAY))
    return 0;
  return v8_heap_read_word (self, array, V8_ARRAY_DATA + (int64_t) index * 8) & ~(uint64_t) WEAK_TAG;
}

GBytes *
v8_heap_read_bytes (V8Heap *self, uint64_t object, V8Type type)
{
  const uint32_t size = read_length (self, object, type);
  const int32_t offset = type == V8_BYTECODE ? self->layout->bytecode_data : V8_ARRAY_DATA;
  void *bytes = process_memory_copy (self->memory, object - V8_HEAP_TAG + offset, size, MAX_TABLE_BYTES);

  return g_bytes_new_take (bytes, bytes != NULL ? size : 0);
}

Cursor
v8_cursor_for_bytes (GBytes *bytes)
{
  return cursor_init (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), G_LITTLE_ENDIAN);
}

/* Strings */

/* Some characters of a string. */
typedef struct
{
  uint64_t string;
  uint64_t start;
  uint32_t length;
  gunichar2 *to;
} Part;

static bool
copy_characters (V8Heap *self, Part part, uint64_t address, uint32_t type)
{
  if ((type & STRING_ONE_BYTE) == 0)
    return process_memory_read (self->memory, address + 2 * part.start, part.to, 2 * (size_t) part.length);
  if (!process_memory_read (self->memory, address + part.start, part.to, part.length))
    return false;
  for (uint32_t i = part.length; i-- > 0;)
    part.to[i] = ((const uint8_t *) part.to)[i];
  return true;
}

static void
split_cons (V8Heap *self, Part part, GArray *pending)
{
  const uint64_t first = v8_heap_read_word (self, part.string, STRING_FIRST);
  const uint64_t second = v8_heap_read_word (self, part.string, STRING_SECOND);
  const uint64_t middle = v8_heap_read_u32 (self, first, STRING_LENGTH);
  const uint32_t n_first = part.start < middle ? MIN (middle - part.start, part.length) : 0;
  const Part halves[] = {
    { first, part.start, n_first, part.to },
    { second, part.start + n_first - middle, part.length - n_first, part.to + n_first },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (halves); i++)
    if (halves[i].length > 0)
      g_array_append_val (pending, halves[i]);
}

/* Copies a part, or adds the parts that it consists of to `pending`. */
static bool
read_part (V8Heap *self, Part part, GArray *pending)
{
  const uint32_t type = read_instance_type (self, part.string);

  if (classify (self, type) != V8_STRING ||
      part.start + part.length > v8_heap_read_u32 (self, part.string, STRING_LENGTH))
    return false;
  switch (type & STRING_FORM_MASK)
    {
    case STRING_SEQUENTIAL:
      return copy_characters (self, part, part.string - V8_HEAP_TAG + STRING_FIRST, type);
    case STRING_EXTERNAL:
      return (type & STRING_UNCACHED) == 0 &&
             copy_characters (self, part, v8_heap_read_word (self, part.string, STRING_SECOND), type);
    case STRING_CONS:
      split_cons (self, part, pending);
      return true;
    case STRING_SLICED:
      part.start += (uint32_t) v8_to_integer (v8_heap_read_word (self, part.string, STRING_SECOND));
      G_GNUC_FALLTHROUGH;
    case STRING_THIN:
      part.string = v8_heap_read_word (self, part.string, STRING_FIRST);
      g_array_append_val (pending, part);
      return true;
    default:
      return false;
    }
}

GArray *
v8_heap_read_string (V8Heap *self, uint64_t string, uint32_t max_length)
{
  const uint32_t length = v8_heap_read_u32 (self, string, STRING_LENGTH);

  if (v8_heap_read_type (self, string) != V8_STRING || length > max_length)
    return NULL;

  g_autoptr (GArray) text = g_array_set_size (g_array_new (TRUE, FALSE, sizeof (gunichar2)), length);
  g_autoptr (GArray) pending = g_array_new (FALSE, FALSE, sizeof (Part));
  const Part whole = { string, 0, length, (gunichar2 *) text->data };

  g_array_append_val (pending, whole);
  for (guint i = 0; i < pending->len; i++)
    if (i == MAX_STRING_PARTS || !read_part (self, g_array_index (pending, Part, i), pending))
      return NULL;
  return g_steal_pointer (&text);
}

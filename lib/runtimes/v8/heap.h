/* Reads the objects in V8's heap, and owns what is remembered of them. An object is given by its tagged
 * pointer, which may be stale or no pointer at all. Use it from one thread. */
#pragma once

#include "lib/runtimes/v8/tables.h"
#include "lib/util/id-map.h"

enum
{
  V8_HEAP_TAG = 1,
  V8_ARRAY_LENGTH = 8, /* of every kind of array, and of bytecode */
  V8_ARRAY_DATA = 16,
};

/* It starts zeroed but for the first two members. */
typedef struct
{
  const V8Layout *layout;
  ProcessMemory *memory;
  IdMap instance_types; /* by map */
  GSList *kept;
  size_t kept_bytes;
} V8Heap;

/* Frees all that was kept. The heap can be used again. */
void v8_heap_clear (V8Heap *self);

/* Copies that last until v8_heap_clear(). The second frees `positions`. */
void *v8_heap_keep (V8Heap *self, const void *bytes, size_t size);
V8Positions v8_heap_keep_positions (V8Heap *self, GArray *positions);

static inline bool
v8_is_pointer (uint64_t word)
{
  return (word & V8_HEAP_TAG) != 0;
}

static inline int32_t
v8_to_integer (uint64_t word)
{
  return (int32_t) (word >> 32);
}

/* These give 0 for what cannot be read. */
uint64_t v8_heap_read_word (V8Heap *self, uint64_t object, int64_t offset);
uint32_t v8_heap_read_u32 (V8Heap *self, uint64_t object, int64_t offset);

V8Type v8_heap_read_type (V8Heap *self, uint64_t object);

/* An array's item, as a strong pointer if it is weak. 0 if there is no such array or item. */
uint64_t v8_heap_read_item (V8Heap *self, uint64_t array, int32_t index);

/* The contents of a V8_BYTES or a V8_BYTECODE. Empty if the object is not of that type. */
GBytes *v8_heap_read_bytes (V8Heap *self, uint64_t object, V8Type type);
Cursor v8_cursor_for_bytes (GBytes *bytes);

/* An array of gunichar2. NULL if it is no string, or longer than `max_length`. */
GArray *v8_heap_read_string (V8Heap *self, uint64_t string, uint32_t max_length);

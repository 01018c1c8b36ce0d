/* The copied part of a stack. For any thread. */
#pragma once

#include "lib/unwind/registers.h"
#include "lib/util/cursor.h"

typedef struct
{
  uint64_t start; /* the address of the first byte */
  const uint8_t *bytes;
  size_t size;
  size_t word_bytes; /* 4 or 8 */
} StackCopy;

/* Reads a word of the stack; false if it is outside the copy. All stack reads go through this. */
static inline bool
stack_copy_read (const StackCopy *self, uint64_t address, uint64_t *value)
{
  Cursor cursor = cursor_init (self->bytes, self->size, G_LITTLE_ENDIAN);

  cursor_bytes (&cursor, address - self->start);

  const uint64_t word = self->word_bytes == sizeof (uint64_t) ? cursor_u64 (&cursor) : cursor_u32 (&cursor);

  if (cursor.failed)
    return false;
  *value = word;
  return true;
}

/* The unwinder's state for one frame: its registers, and the copied part of the stack. For any thread. */
#pragma once

#include "lib/util/cursor.h"

enum
{
  MAX_REGISTERS = 33,
  FRAME_RECORD_WORDS = 2, /* the caller's frame pointer, then the return address */
};

typedef enum
{
  STEP_OK,
  STEP_NOT_COPIED, /* it needs memory that is outside the copy */
  STEP_FAILED,
  STEP_OUTERMOST, /* there is no caller */
} StepResult;

/* Indexed by DWARF register number. */
typedef struct
{
  uint64_t values[MAX_REGISTERS];
  uint64_t known; /* a bit for each register */
} Registers;

typedef struct
{
  uint64_t start; /* the address of the first byte */
  const uint8_t *bytes;
  size_t size;
  size_t word_bytes; /* 4 or 8 */
} StackCopy;

static inline bool
registers_get (const Registers *self, uint64_t number, uint64_t *value)
{
  if (number >= MAX_REGISTERS || (self->known & UINT64_C (1) << number) == 0)
    return false;
  *value = self->values[number];
  return true;
}

static inline void
registers_set (Registers *self, uint32_t number, uint64_t value)
{
  self->values[number] = value;
  self->known |= UINT64_C (1) << number;
}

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

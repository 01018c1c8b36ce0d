/* What the unwinder knows of one frame: its registers, and the copied part of the stack. */
#pragma once

#include "lib/event.h"
#include "lib/unwind/x86-64.h"
#include "lib/util/cursor.h"

typedef struct
{
  uint64_t values[N_REGISTERS];
  uint32_t known; /* a bit for each register */
} Registers;

typedef struct
{
  uint64_t start; /* the address of the first byte */
  const uint8_t *bytes;
  size_t size;
} StackCopy;

static inline bool
registers_get (const Registers *self, uint64_t number, uint64_t *value)
{
  if (number >= N_REGISTERS || (self->known & 1U << number) == 0)
    return false;
  *value = self->values[number];
  return true;
}

static inline void
registers_set (Registers *self, uint32_t number, uint64_t value)
{
  self->values[number] = value;
  self->known |= 1U << number;
}

/* A sampled register, by perf's number. False if it was not sampled. */
static inline bool
user_state_get_register (const UserState *self, uint32_t number, uint64_t *value)
{
  const uint64_t bit = UINT64_C (1) << number;

  if ((self->register_mask & bit) == 0)
    return false;
  *value = self->registers[__builtin_popcountll (self->register_mask & (bit - 1))];
  return true;
}

/* The only way to the stack's bytes: a word of 4 or 8 bytes, or false if it was not copied. */
static inline bool
stack_copy_read (const StackCopy *self, uint64_t address, size_t word_bytes, uint64_t *value)
{
  Cursor cursor = cursor_init (self->bytes, self->size, G_LITTLE_ENDIAN);

  cursor_bytes (&cursor, address - self->start);

  const uint64_t word = word_bytes == sizeof (uint64_t) ? cursor_u64 (&cursor) : cursor_u32 (&cursor);

  if (cursor.failed)
    return false;
  *value = word;
  return true;
}

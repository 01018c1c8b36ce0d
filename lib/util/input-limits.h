/* Limits on input, shared by every reader. docs/limits.md states them. */
#pragma once

#include <stdint.h>

#define LIMIT_TIME_NS (INT64_MAX / 2) /* 146 years */

enum
{
  LIMIT_STACK_FRAMES = 1 << 20,
  LIMIT_INLINE_DEPTH = 1024, /* functions in one frame */
  LIMIT_LINE_BYTES = 16 << 20,
  LIMIT_NAME_BYTES = 64 << 10, /* a longer name is truncated */
  LIMIT_KINDS = 4096,
  LIMIT_NOTES = 1000,
  LIMIT_FACTS = 1000,
  LIMIT_EXTRAS = 32, /* of one kind */

  /* The memory budget for reading a file, unless less memory is available. */
  LIMIT_MEMORY_MIB = 16 << 10,
  LIMIT_UNPACKED_PER_MEMORY = 4,
};

/* Saturating addition, for untrusted numbers from files. Any thread may call it. */
#pragma once

#include <stdint.h>

static inline uint64_t
sum_capped (uint64_t a, uint64_t b)
{
  return b > UINT64_MAX - a ? UINT64_MAX : a + b;
}

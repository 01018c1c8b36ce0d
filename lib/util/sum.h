/* Sums of numbers from a file, which must not wrap. */
#pragma once

#include <stdint.h>

/* It stops at UINT64_MAX. */
static inline uint64_t
sum_capped (uint64_t a, uint64_t b)
{
  return b > UINT64_MAX - a ? UINT64_MAX : a + b;
}

/* Computes percentages the same way for every view. Any thread may call it. */
#pragma once

/* 0 if `whole` is 0. */
static inline double
share_get_percent (double part, double whole)
{
  return whole > 0 ? 100 * part / whole : 0;
}

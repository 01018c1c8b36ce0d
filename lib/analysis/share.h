/* A part of a whole, as every view gives it. Any thread may call it. */
#pragma once

/* 0 if the whole is. */
static inline double
share_get_percent (double part, double whole)
{
  return whole > 0 ? 100 * part / whole : 0;
}

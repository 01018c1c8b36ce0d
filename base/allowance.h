/* What reading one file may cost. Compression, and tables that refer to each other, let a few bytes stand
 * for any amount of data, so whatever unpacks or keeps something spends from an allowance, which
 * docs/limits.md states. Any thread may call these; NULL is an allowance with no end. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"

typedef enum
{
  SPEND_UNPACKED, /* bytes that pass through a reader, which cost time or temporary files */
  SPEND_MEMORY,   /* bytes that are kept, by an estimate that errs on the high side */
  N_SPENDINGS,
} Spending;

typedef struct
{
  uint64_t limits[N_SPENDINGS];
  _Atomic uint64_t spent[N_SPENDINGS];
  _Atomic uint64_t held_bytes;
  atomic_uint exceeded; /* a bit for each Spending */
} Allowance;

/* Sets the limits from the memory that the process can still take. */
void allowance_init (Allowance *self);

/* False once anything has been overspent, which lasts. */
bool allowance_spend (Allowance *self, Spending what, uint64_t n_bytes);

/* Spends the memory by which the file's recording has outgrown the greatest size so far. */
bool allowance_hold (Allowance *self, uint64_t recording_bytes);

/* Whether that much could be spent. */
bool allowance_covers (const Allowance *self, Spending what, uint64_t n_bytes);

bool allowance_check (const Allowance *self, GError **error);

/* What reading one file may cost. Compression, and tables that refer to each other, let a few bytes stand
 * for any amount of data, so whatever unpacks or keeps something spends from an allowance that grows with
 * the file. docs/limits.md states it. Any thread may call these; NULL is an allowance with no end. */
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

/* A zeroed struct is that of an empty file. */
typedef struct
{
  _Atomic uint64_t file_bytes;
  _Atomic uint64_t spent[N_SPENDINGS];
  _Atomic uint64_t held_bytes;
  atomic_uint exceeded; /* a bit for each Spending */
} Allowance;

/* The file has at least this size, as it is stored. */
void allowance_see_file (Allowance *self, uint64_t size);

/* False once anything has been overspent, which lasts. */
bool allowance_spend (Allowance *self, Spending what, uint64_t n_bytes);

/* Spends the memory by which the file's recording has outgrown the greatest size so far. */
bool allowance_hold (Allowance *self, uint64_t recording_bytes);

/* Whether that much could be spent. */
bool allowance_covers (const Allowance *self, Spending what, uint64_t n_bytes);

/* For writers: the size that a file must have to spend that much. */
uint64_t allowance_get_least_size (Spending what, uint64_t n_bytes);

bool allowance_check (const Allowance *self, GError **error);

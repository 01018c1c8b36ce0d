/* What reading one file may cost. Compression, and tables that refer to each other, let a few bytes stand
 * for any amount of data, so whatever unpacks or keeps something spends from an budget, which
 * docs/limits.md states. Any thread may call these; NULL is an budget with no end. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/util/error.h"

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
} ReadBudget;

/* Sets the limits from the memory that the process can still take. */
void read_budget_init (ReadBudget *self);

/* False once anything has been overspent, which lasts. */
bool read_budget_spend (ReadBudget *self, Spending what, uint64_t n_bytes);

/* Spends the memory by which the file's recording has outgrown the greatest size so far. */
bool read_budget_hold (ReadBudget *self, uint64_t recording_bytes);

/* Whether that much could be spent. */
bool read_budget_covers (const ReadBudget *self, Spending what, uint64_t n_bytes);

bool read_budget_check (const ReadBudget *self, GError **error);

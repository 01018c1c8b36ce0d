/* Limits the cost of reading one file (see docs/limits.md). With compression and cross-referencing tables, a
 * few bytes can expand to any size, so code that decompresses or keeps data charges it to a budget. Any
 * thread may call these; NULL is an unlimited budget. */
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

/* False from the first time that any limit is exceeded. */
bool read_budget_spend (ReadBudget *self, Spending what, uint64_t n_bytes);

/* Given the recording's current size, charges its growth beyond the largest size so far. */
bool read_budget_hold (ReadBudget *self, uint64_t recording_bytes);

/* Whether that much could be spent. */
bool read_budget_covers (const ReadBudget *self, Spending what, uint64_t n_bytes);

bool read_budget_check (const ReadBudget *self, GError **error);

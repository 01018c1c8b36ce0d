#include "base/allowance.h"

#include <inttypes.h>

#include "base/input-limits.h"

#define TRUST_VARIABLE "STASHPROF_TRUST_INPUT"

static const struct
{
  uint64_t base_bytes;
  uint64_t ratio;
  const char *excess;
} limits[N_SPENDINGS] = {
  [SPEND_UNPACKED] = { LIMIT_UNPACKED_BYTES, LIMIT_UNPACKED_RATIO, "it unpacks to more than" },
  [SPEND_MEMORY] = { LIMIT_MEMORY_BYTES, LIMIT_MEMORY_RATIO, "it asks for more memory than" },
};

void
allowance_see_file (Allowance *self, uint64_t size)
{
  if (size > self->file_bytes)
    self->file_bytes = size;
}

bool
allowance_covers (const Allowance *self, Spending what, uint64_t n_bytes)
{
  if (self == NULL)
    return true;

  const double limit = (double) limits[what].base_bytes + (double) limits[what].ratio * self->file_bytes;

  return (double) self->spent[what] + (double) n_bytes <= limit || g_getenv (TRUST_VARIABLE) != NULL;
}

uint64_t
allowance_get_least_size (Spending what, uint64_t n_bytes)
{
  return n_bytes > limits[what].base_bytes ? (n_bytes - limits[what].base_bytes) / limits[what].ratio + 1 : 0;
}

bool
allowance_spend (Allowance *self, Spending what, uint64_t n_bytes)
{
  if (self == NULL)
    return true;
  if (allowance_covers (self, what, n_bytes))
    self->spent[what] += n_bytes;
  else if (self->exceeded == 0)
    self->exceeded = 1U << what;
  return self->exceeded == 0;
}

bool
allowance_hold (Allowance *self, uint64_t recording_bytes)
{
  if (self == NULL)
    return true;

  uint64_t before = self->held_bytes;

  /* Another thread may have seen a greater size already. */
  while (before < recording_bytes &&
         !atomic_compare_exchange_weak (&self->held_bytes, &before, recording_bytes))
    continue;
  return allowance_spend (self, SPEND_MEMORY, recording_bytes - MIN (before, recording_bytes));
}

bool
allowance_check (const Allowance *self, GError **error)
{
  for (Spending what = 0; self != NULL && what < N_SPENDINGS; what++)
    if (self->exceeded & 1U << what)
      return fail (error, STASHPROF_ERROR_DAMAGED,
                   "%s the limit of %" PRIu64 " MiB plus %" PRIu64 " times its size\n"
                   "If you trust the file, set " TRUST_VARIABLE "=1.",
                   limits[what].excess, limits[what].base_bytes >> 20, limits[what].ratio);
  return true;
}

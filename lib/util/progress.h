/* Lets one thread watch and cancel long work on another. A zeroed struct is ready for use, and
 * every function takes NULL for work that nobody watches. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "lib/util/error.h"

typedef struct
{
  atomic_bool cancelled;
  atomic_uint permille; /* stays 0 when the size of the work is unknown */
} Progress;

void progress_cancel (Progress *self);

/* False, with STASHPROF_ERROR_CANCELLED, once the work is cancelled. */
bool progress_check (const Progress *self, GError **error);

void progress_set (Progress *self, uint64_t done, uint64_t total);
double progress_get_fraction (const Progress *self);

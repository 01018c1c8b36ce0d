#include "lib/util/progress.h"

void
progress_cancel (Progress *self)
{
  if (self != NULL)
    self->cancelled = true;
}

bool
progress_check (const Progress *self, GError **error)
{
  return self == NULL || !self->cancelled || fail (error, STASHPROF_ERROR_CANCELLED, "cancelled");
}

void
progress_set (Progress *self, uint64_t done, uint64_t total)
{
  if (self != NULL && total > 0)
    self->permille = (unsigned int) (1000.0 * (double) MIN (done, total) / (double) total);
}

double
progress_get_fraction (const Progress *self)
{
  return self != NULL ? self->permille / 1000.0 : 0;
}

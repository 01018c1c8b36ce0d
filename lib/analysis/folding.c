#include "lib/analysis/folding.h"

Folding
folding_for (const Recording *recording, const Selection *selection)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const bool shows_runtime = selection != NULL && selection->shows_runtime;

  return (Folding){ catalog, !shows_runtime && catalog_has_flags (catalog, FUNCTION_PLUMBING) };
}

bool
folding_hides_frame (const Folding *self, FrameId frame)
{
  if (!self->is_active)
    return false;

  const Naming *naming = catalog_get_naming (self->catalog, frame);

  for (uint32_t i = 0; i < naming->n_locations; i++)
    if (!folding_hides (self, naming->locations[i].function))
      return false;
  return naming->n_locations > 0;
}

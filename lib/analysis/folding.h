/* Decides which frames are folded: the plumbing of interpreters and JITs, unless the selection shows it. A
 * folded frame is hidden, and its self weight goes to the nearest caller that is not. Any thread may call
 * these. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct
{
  const Catalog *catalog;
  bool is_active; /* false if there is nothing to fold, which spares the look-up of each function */
} Folding;

/* It covers the namings that the recording has so far. A NULL selection is the same as selection_new(). */
Folding folding_for (const Recording *recording, const Selection *selection);

static inline bool
folding_hides (const Folding *self, FunctionId function)
{
  return self->is_active && catalog_get_function (self->catalog, function)->flags & FUNCTION_PLUMBING;
}

/* Whether the frame has functions, and all of them are folded. */
bool folding_hides_frame (const Folding *self, FrameId frame);

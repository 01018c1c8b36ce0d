/* What grew and what shrank between two profiles, by function and by call path. Functions are matched
 * by name and module, never by address. A comparison never changes, and any thread may read it. */
#pragma once

#include "analysis/flame.h"
#include "analysis/noise.h"

typedef struct Comparison Comparison;

typedef struct
{
  double percents[N_SIDES]; /* of each profile */
  Shift shift;
  bool is_real; /* more than noise */
} Change;

typedef struct
{
  const char *name;
  const char *module;            /* or NULL */
  FunctionId functions[N_SIDES]; /* ID_NONE in a profile that lacks it */
  Change self;
  Change total;
} ComparedFunction;

/* Fails if either profile is empty or if their units differ. It holds references to both. */
Comparison *comparison_new (Profile *before, Profile *after, GError **error);
Comparison *comparison_ref (Comparison *self);
void comparison_unref (Comparison *self);

Profile *comparison_get_profile (const Comparison *self, Side side);

/* Those whose self weight grew, then those where it shrank, each with the largest change first; then
 * those that changed only through what they call, the most certain first; then the unchanged. */
const ComparedFunction *comparison_get_functions (const Comparison *self, size_t *n_functions);
size_t comparison_get_n_changed (const Comparison *self);

/* The change in the total of each box of a top-down flame graph of one side. The caller frees it. */
Change *comparison_measure_flame (const Comparison *self, Side side, const Flame *flame);

/* The selection that asks another recording what `selection` asks of its own: the same kind and
 * transforms, but no times, threads or ids. The caller frees it. */
Selection *comparison_carry_selection (const Selection *selection);

/* "2 functions changed by more than sampling noise." The caller frees it. */
char *comparison_describe (const Comparison *self);

/* "+102%", "-35%", "52x", "new" or "gone"; "" for noise. The caller frees it. */
char *change_describe (const Change *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Comparison, comparison_unref)

/* How far a profile can be trusted: what was lost, how much has no stack, a broken one or no name,
 * what is to blame and what would help. Any thread may make one. */
#pragma once

#include "lib/analysis/profile.h"
#include "lib/analysis/quality/doubt.h"

typedef struct
{
  double lost_percent;      /* of the samples taken, over the whole recording */
  double stackless_percent; /* of the selected weight, which has no stack */
  double broken_percent;    /* of the same, whose stacks do not reach their start */
  double unnamed_percent;   /* of the same, whose innermost frame has no name */
  const char *weight_noun;  /* what that weight is: "time", "bytes" */
  GArray *doubts;           /* of Doubt: by type, then greatest first */
} Trust;

/* Takes one pass over the frames and one over the stacks. */
Trust *trust_new (const Profile *profile);
void trust_free (Trust *self);

/* "30.0% of the time with no stack, 2.0% unnamed": the shares of the selected weight that reach
 * `least_percent`, or "" if none does. The caller frees it. */
char *trust_describe_stacks (const Trust *self, double least_percent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Trust, trust_free)

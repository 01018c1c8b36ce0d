/* How far a profile can be trusted: the shares that are lost, stackless, truncated or unsymbolized, with
 * causes and remedies. Any thread may call these. */
#pragma once

#include "lib/analysis/profile.h"
#include "lib/analysis/quality/doubt.h"

typedef struct
{
  double lost_percent;      /* of the samples taken, over the whole recording */
  double stackless_percent; /* the share of the selected weight that has no stack */
  double broken_percent;    /* the share whose stacks are truncated */
  double unnamed_percent;   /* the share whose innermost frame has no name */
  const char *weight_noun;  /* what that weight is: "time", "bytes" */
  GArray *doubts;           /* of Doubt: by type, then greatest first */
} Trust;

/* Takes one pass over the frames and one over the stacks. */
Trust *trust_new (const Profile *profile);
void trust_free (Trust *self);

/* "2.0% of the time unnamed, 30.0% with no stack": the shares of the selected weight that reach
 * `least_percent`, or "" if none does. The caller frees it. */
char *trust_describe_stacks (const Trust *self, double least_percent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Trust, trust_free)

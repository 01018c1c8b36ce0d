/* Sums the selected CPU time that went into tracing for the recorder, from the frames of the samples. Any
 * thread may call this. */
#pragma once

#include "lib/analysis/profile.h"

typedef enum
{
  TRACING_SEEN,      /* under a tracepoint's handler, or in the preloaded library */
  TRACING_SCHEDULER, /* where the timer fires for what the scheduler, and our hooks in it, did with interrupts
                        off */
  TRACING_UNSEEN,    /* in the kernel, with no stack or no names to tell by */
  N_TRACING_PARTS,
} TracingPart;

/* Sets the weight of each part. Only the first is all tracing: an unknown share of the others is. Returns
 * false, and sets nothing, unless the profile is of CPU time and its recording traced something too. */
bool tracing_cost_weigh (const Profile *profile, double weights[N_TRACING_PARTS]);

/* Samples the stacks of one thread's sleeps, where the kernel gives none. A look through /proc catches a
 * sleep with a chance that grows with its length, so a sleep that no look caught takes the stack of the
 * latest caught one of about its length. Each stack then gets its share of the time, as with samples of the
 * CPU. A zeroed struct is empty. Use it from one thread. */
#pragma once

#include "event.h"

typedef struct
{
  GQueue waits; /* the latest first */
} SeenWaits;

/* Takes over a held stack. */
void seen_waits_add (SeenWaits *self, EventStack *stack, int64_t duration_ns, int64_t end_ns);

/* NULL if none was like it. The stack lasts until it is forgotten. */
const EventStack *seen_waits_find (const SeenWaits *self, int64_t duration_ns);

/* Forgets those that are too old to speak for a sleep at `now_ns`: all, for INT64_MAX. */
void seen_waits_expire (SeenWaits *self, int64_t now_ns);

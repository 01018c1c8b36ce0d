/* Turns a sample's registers and stack bytes into a call chain.
 * Use it from the thread that owns the processes, and free it before their binaries. */
#pragma once

#include "lib/unwind/rule-cache.h"

typedef struct Unwinder Unwinder;

typedef struct
{
  const uint64_t *addresses; /* user addresses, innermost first; valid until the next call */
  uint32_t n_addresses;
  StackEnd end;
} UnwoundStack;

Unwinder *unwinder_new (void);
void unwinder_free (Unwinder *self);

/* Unwinds the user frames of `stack`, which must have a `user_state`. */
UnwoundStack unwinder_unwind (Unwinder *self, Process *process, const EventStack *stack);

/* The rules that it unwinds by. */
RuleCache *unwinder_get_rules (const Unwinder *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Unwinder, unwinder_free)

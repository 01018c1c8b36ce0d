/* What the kind `waker` needs beyond a wait's samples: which waits are selected, and what stands for a waker
 * that has no stack. Use each from one thread. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct WakerStacks WakerStacks;

/* Both arguments must outlive it. */
WakerStacks *waker_stacks_new (const Recording *recording, const Selection *selection);
void waker_stacks_free (WakerStacks *self);

/* Whether a wait's own stack has the function of every TRANSFORM_WAKERS_OF. */
bool waker_stacks_selects (WakerStacks *self, StackId waiting);

/* A marker: `[preempted]`, `[waker: NAME]`, or `[unknown waker]` if the interned `name` is NULL. */
FunctionId waker_stacks_get_stand_in (WakerStacks *self, bool is_preempted, const char *name);

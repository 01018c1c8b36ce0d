/* Walks an interpreter's frames from the recorder, where the kernel did not walk them at the sample. Use it
 * from the thread that owns the processes. */
#pragma once

#include "lib/runtimes/mixed-stack.h"

/* The frames that a thread has now, which are kept in `frames`, an array of RuntimeFrame. `own_tid` is its id
 * in its own pid namespace, or 0, and `state` is from any of its samples. False if the walk failed or found
 * none. */
bool
late_walk (Runtime *runtime, int32_t own_tid, const UserState *state, GArray *frames, RuntimeStack *walked);

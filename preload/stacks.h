/* Gives each stack an id, so that only new frames are written to the buffer. Any thread may call these. */
#pragma once

#include "preload/walk.h"

/* False if there is no memory for its table. */
bool stacks_start (void);

/* The node id of the calling thread's stack. Any new nodes are written to the buffer first. */
uint32_t stacks_intern (const Caller *caller, uint32_t writer);

/* Invalidates all cached stacks, after a module is unloaded. */
void stacks_forget (void);

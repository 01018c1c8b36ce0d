/* Gives each stack a number, so that only new frames cross the buffer. */
#pragma once

#include "preload/walk.h"

/* False if there is no memory for its table. */
bool stacks_start (void);

/* The node of the calling thread's stack, which the recorder has been told of. */
uint32_t stacks_intern (const Caller *caller, uint32_t writer);

/* Addresses have changed their meaning: every stack is new from now on. */
void stacks_forget (void);

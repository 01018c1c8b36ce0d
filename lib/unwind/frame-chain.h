/* The chain of frame pointers that starts at a sample's registers: all there is to follow on
 * architectures whose tables we do not read. Use it from the thread that owns the process. */
#pragma once

#include "process.h"

/* Writes the user half of `stack` to `addresses`, which has room for `capacity`, at least 1. */
StackEnd frame_chain_walk (
    Process *process, const EventStack *stack, uint64_t *addresses, uint32_t capacity, uint32_t *n_addresses);

/* The index in `stack->addresses` of the return address that the kernel read from the frame record at
 * `record`, the first of the chain outside the copy. False if the chain does not lead there. */
bool frame_chain_find_sequel (const EventStack *stack, uint64_t record, uint32_t *index);

/* Computes function costs directly from the stash, for a profile that needs no transforms or call paths. This
 * avoids the call tree, which is larger than the recording itself. Any thread may call these. */
#pragma once

#include "lib/analysis/function-cost.h"
#include "lib/model/recording.h"

/* The StackEnd of each of the first `n_stacks` stacks. The caller frees it. */
uint8_t *flat_costs_list_ends (const Recording *recording, uint32_t n_stacks);

typedef struct FlatCosts FlatCosts;

/* Starts ordering the first `n_stacks` stacks, on another thread if there are many. That needs no weights. */
FlatCosts *flat_costs_begin (const Recording *recording, uint32_t n_stacks);

/* The self and total of each function, given the weight of each stack. It frees `self`, and the caller frees
 * the array. */
FunctionCost *flat_costs_finish (FlatCosts *self, const uint64_t *weights, uint32_t *n_functions);

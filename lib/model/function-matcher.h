/* Most formats lose a function's start offset or its binary's build id. This matches such a function to one
 * that has both, so that a merge shows them as one row. Use it from one thread. */
#pragma once

#include "lib/model/catalog.h"

/* Holds each function under two keys: one with its build id, one with its file name. */
typedef GHashTable FunctionMatcher;

typedef struct
{
  const Module *module;
  const Function *function;
} FunctionMatch;

FunctionMatcher *function_matcher_new (void);

/* Adds the functions that have both. `catalog` must outlive the matcher. */
void function_matcher_add (FunctionMatcher *self, const Catalog *catalog);

/* `function` has its module in `catalog`. NULL if it is already complete, or if nothing matches. */
const FunctionMatch *
function_matcher_find (FunctionMatcher *self, const Catalog *catalog, const Function *function);

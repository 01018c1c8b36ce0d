/* Most formats lose a function's place in its binary, or the binary's build id. This finds such a function
 * again among those that have both, so that a merge shows it as one row. Use it from one thread. */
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

/* The catalog outlives the table. */
void function_matcher_add (FunctionMatcher *self, const Catalog *catalog);

/* `function` has its module in `catalog`. NULL if it lacks nothing, or no original fits what it has. */
const FunctionMatch *
function_matcher_find (FunctionMatcher *self, const Catalog *catalog, const Function *function);

/* Most formats lose a function's place in its binary, or the binary's build id. This finds such a function
 * again among those that have both, so that a merge shows it as one row. Use it from one thread. */
#pragma once

#include "lib/model/catalog.h"

typedef struct FunctionMatcher FunctionMatcher;

typedef struct
{
  const Module *module;
  const Function *function;
} Original;

FunctionMatcher *function_matcher_new (void);
void function_matcher_free (FunctionMatcher *self);

/* The catalog outlives the table. */
void function_matcher_add (FunctionMatcher *self, const Catalog *catalog);

/* `function` has its module in `catalog`. NULL if it lacks nothing, or no original fits what it has. */
const Original *
function_matcher_find (const FunctionMatcher *self, const Catalog *catalog, const Function *function);

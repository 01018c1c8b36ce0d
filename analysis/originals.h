/* Most formats lose a function's place in its binary, or the binary's build id. This finds such a function
 * again among those that have both, so that a merge shows it as one row. Use it from one thread. */
#pragma once

#include "store/catalog.h"

typedef struct Originals Originals;

typedef struct
{
  const Module *module;
  const Function *function;
} Original;

Originals *originals_new (void);
void originals_free (Originals *self);

/* The catalog outlives the table. */
void originals_add (Originals *self, const Catalog *catalog);

/* `function` has its module in `catalog`. NULL if it lacks nothing, or no original fits what it has. */
const Original *originals_find (const Originals *self, const Catalog *catalog, const Function *function);

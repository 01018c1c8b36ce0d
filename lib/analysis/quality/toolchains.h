/* Tells which runtime generated some code and which compiler built a module, so that advice can name their
 * options. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

/* Advice on one matter. */
typedef struct
{
  const char *option; /* on a command line, it shows that the advice was followed; or NULL */
  const char *text;   /* NULL if nothing is particular to the runtime */
} RuntimeAdvice;

typedef struct
{
  const char *const *patterns; /* for the names of its programs and libraries */
  RuntimeAdvice for_names;
  RuntimeAdvice for_stacks;
} Runtime;

typedef struct
{
  const Runtime *runtime;   /* or NULL */
  const char *command_line; /* of the process that ran the code, or NULL */
} Generator;

typedef enum
{
  TOOLCHAIN_OTHER,
  TOOLCHAIN_GO,
  TOOLCHAIN_RUST,
} Toolchain;

/* Whether it stands for memory that no file backs. Takes NULL. */
bool module_is_generated (const Module *module);

/* For each of the first `n_modules`; empty for those that are not generated. It takes one pass over the first
 * `n_stacks`. The caller frees the array. */
Generator *generators_find (Recording *recording, uint32_t n_modules, uint32_t n_stacks);

/* By the names of the module's functions. It takes one pass over all functions. */
Toolchain toolchain_find (const Catalog *catalog, const Module *module);

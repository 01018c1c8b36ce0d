/* Identifies the runtime that generated some code and the compiler that built a module, so that advice can
 * name their options. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

typedef struct
{
  const char *option; /* if a command line has this, the advice was followed; or NULL */
  const char *text;   /* NULL if there is no advice specific to the runtime */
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

/* A process has a frame in a module. */
typedef struct
{
  ModuleId module;
  ProcessId process;
} ModuleUse;

typedef enum
{
  TOOLCHAIN_OTHER,
  TOOLCHAIN_GO,
  TOOLCHAIN_RUST,
} Toolchain;

/* Whether the module is anonymous memory or JIT code. Accepts NULL. */
bool module_is_generated (const Module *module);

/* Whether the module is generated or part of a runtime, so that generators_find() needs its uses. */
bool module_tells_generator (const Module *module);

/* A Generator for each module, empty for those that are not generated. `uses` is an array of ModuleUse. The
 * caller frees the result. */
Generator *generators_find (const Recording *recording, const GArray *uses);

/* Guesses from the names of the module's functions. Takes one pass over all functions. */
Toolchain toolchain_find (const Catalog *catalog, const Module *module);

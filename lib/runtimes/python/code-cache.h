/* Names the frames of one Python process. It keeps what it has read of each code object, so that a later
 * frame of that code costs no system call. Use it from one thread. */
#pragma once

#include "lib/runtimes/python/layout.h"
#include "lib/runtimes/runtime.h"

typedef struct PythonCodeCache PythonCodeCache;

PythonCodeCache *python_code_cache_new (void);
void python_code_cache_free (PythonCodeCache *self);

/* The text lasts until the next call. There is no name if the code was freed before it was first read. */
ScriptFrame python_code_cache_name (PythonCodeCache *self, const Runtime *runtime, const RuntimeFrame *frame);

/* Classifies a module as kernel or JIT code by perf's naming conventions, which other tools follow. Any
 * thread may call it. */
#pragma once

#include "lib/event.h"

/* FUNCTION_KERNEL, FUNCTION_JIT or nothing. */
FunctionFlags module_name_classify (const char *path);

/* Tells what kind of code a module holds from the name that perf gives it, which other tools copy.
 * Any thread may call it. */
#pragma once

#include "lib/event.h"

/* FUNCTION_KERNEL, FUNCTION_JIT or nothing. */
FunctionFlags module_name_classify (const char *path);

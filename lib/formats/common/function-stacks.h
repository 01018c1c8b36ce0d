/* The stacks of a finished recording as lists of functions, inlined ones included, for formats that hold
 * names. Use it from one thread. */
#pragma once

#include "lib/model/recording.h"

/* Fills `functions` with a FunctionId for each function of the stack, innermost first. The process is
 * left out. */
void list_stack_functions (const Recording *recording, StackId stack, GArray *functions);

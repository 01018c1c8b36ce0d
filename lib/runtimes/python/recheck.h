/* Checks a frame that was read only after its sample. Use it from the thread that owns the processes. */
#pragma once

#include "lib/runtimes/runtime.h"

/* As RuntimeClass.recheck. */
bool python_recheck (Runtime *runtime, RuntimeFrame *frame, const SampledCall *call);

/* Runs tests/old-kernel, the stand-in for a tracing directory with the sysprof tracer, in "kernel". */
#pragma once

#include "tests/support/tracing.h"

extern const char *const old_releases[3];

typedef struct
{
  GPid pid;
  const char *state; /* as the test left it for a recorder to find */
} OldKernel;

/* Once in a test, before the first boot. It gives the test a /run of its own, or skips it. */
void old_kernel_prepare (void);
OldKernel old_kernel_boot (const char *release);

/* Fails the test after a write that could hang a real machine, or if any tracing state is left. */
void old_kernel_halt_as_found (const OldKernel *kernel);

/* Samples of one thread at the address 4096. They are dropped while the tracer is off. */
void old_kernel_feed (int32_t tid, int n_samples);

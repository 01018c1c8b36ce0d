/* Runs tests/support/kernel-stand-in, the stand-in for a tracing directory with the sysprof tracer, in
 * "kernel". */
#pragma once

#include "tests/support/tracing.h"

extern const char *const old_releases[3];

typedef struct
{
  GPid pid;
  const char *state; /* as the test left it for a recorder to find */
} OldKernel;

/* Gives the test a mount namespace and a /run of its own, or skips it. The first boot calls it too. */
void old_kernel_prepare (void);

/* Until the halt, /proc/timer_list and /proc/stat are the stand-in's. The latter counts one period of CPU
 * time for each sample that is fed or lost. */
OldKernel old_kernel_boot (const char *release);
void old_kernel_halt (const OldKernel *kernel);

/* Fails the test after a write that could hang a real machine, or if any tracing state is left. */
void old_kernel_halt_as_found (const OldKernel *kernel);

/* Samples of one thread at the address 4096. They are dropped while the tracer is off. */
void old_kernel_feed (int32_t tid, int n_samples);

/* The same, but the kernel loses them and does not say so. */
void old_kernel_lose (int32_t tid, int n_samples);

/* Makes it a kernel with HZ=250 and no high-resolution timers. */
void old_kernel_lower_timer_resolution (void);

/* The duration that `info` shows. */
double seconds_of (const Recording *recording);

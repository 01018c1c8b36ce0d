/* Tells when a launched command forks, execs, maps code or exits. Those records must be handled while the
 * files and processes still exist, whereas samples can wait, so a recorder with a doorbell may sleep for
 * longer. Use it from one thread at a time. */
#pragma once

#include "lib/capture/perf-events/plan.h"

typedef struct PerfDoorbell PerfDoorbell;

/* `pid` has one thread. NULL if the kernel refuses. */
PerfDoorbell *perf_doorbell_new (const PerfPlan *plan, int32_t pid);
void perf_doorbell_free (PerfDoorbell *self);

/* Whether it has been silent for a while, and would ring. */
bool perf_doorbell_check_silence (PerfDoorbell *self, int64_t now_ns);

/* Appends a `struct pollfd` for each CPU, if the last check found silence. */
void perf_doorbell_get_poll_fds (const PerfDoorbell *self, GArray *fds);

/* Keeps the mappings of processes outside the target up to date, for the stacks of wakers. The kernel reports
 * neither their execs nor their exits. Use it from one thread. */
#pragma once

#include "lib/event.h"
#include "lib/os/proc-dir.h"

typedef struct Outsiders Outsiders;

/* `proc` may be NULL, and outlives the result. */
Outsiders *outsiders_new (const ProcDir *proc, EventSink sink);
void outsiders_free (Outsiders *self);

/* Whether the mappings of the process are those of the program whose stack starts at `stack_start`, which
 * tells one exec from another. False if that program had ended before it could be looked up. */
bool outsiders_follow (Outsiders *self, int32_t pid, uint64_t stack_start, int64_t time_ns);

/* Turns one thread's waits into samples, and sums those too short for a sample each. Use it from one
 * thread. */
#pragma once

#include "lib/capture/tracers/tracer.h"

typedef enum
{
  STATE_SLEEPING,
  STATE_BLOCKED,
  STATE_PREEMPTED,
  STATE_STOPPED,
  N_WAIT_STATES,
} WaitState;

/* The waker of a wait, or the thread that ran next. */
typedef struct
{
  int32_t tid;   /* as in WaitExtra */
  char name[16]; /* empty if unknown */
} Party;

#define PARTY_UNKNOWN ((Party){ .tid = -1 })

typedef struct
{
  int64_t start_ns;
  int64_t duration_ns;
  int64_t runnable_ns; /* or -1 */
  int64_t count;
  int32_t cpu;
  WaitState state;
  Party next;
  Party waker;
} WaitSpan;

/* To initialize, zero it and set `pid` and `tid`. */
typedef struct
{
  int32_t pid;
  int32_t tid;
  WaitSpan sums[N_WAIT_STATES];
} WaitTally;

/* `waker` has the waker's thread and stack, or is NULL. */
void wait_tally_emit (const WaitTally *self,
                      const WaitSpan *span,
                      const EventStack *stack,
                      const Event *waker,
                      const Tracer *tracer);
void wait_tally_add (WaitTally *self, const WaitSpan *span, const Tracer *tracer);

/* Emits the sums that are old enough at `now_ns`; for INT64_MAX, all of them. */
void wait_tally_flush (WaitTally *self, int64_t now_ns, const Tracer *tracer);

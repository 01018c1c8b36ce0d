/* Turns one thread's waits into samples, and sums those that are too short to have one each.
 * Use it from one thread. */
#pragma once

#include "lib/event.h"

typedef enum
{
  STATE_SLEEPING,
  STATE_BLOCKED,
  STATE_PREEMPTED,
  STATE_STOPPED,
  N_WAIT_STATES,
} WaitState;

/* Another thread that had a part in a wait. */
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

/* Zeroed but for the ids, it is ready for use. */
typedef struct
{
  int32_t pid;
  int32_t tid;
  WaitSpan sums[N_WAIT_STATES];
} WaitTally;

void
wait_tally_emit (const WaitTally *self, const WaitSpan *span, const EventStack *stack, const EventSink *sink);
void wait_tally_add (WaitTally *self, const WaitSpan *span, const EventSink *sink);

/* Emits the sums that have gathered long enough by `now_ns`; with INT64_MAX, all. */
void wait_tally_flush (WaitTally *self, int64_t now_ns, const EventSink *sink);

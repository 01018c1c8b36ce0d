#include "lib/capture/tracers/wait-tally.h"

enum
{
  SUM_NS = 20000000, /* one sum covers the waits that begin within this time */
};

void
wait_tally_emit (const WaitTally *self,
                 const WaitSpan *span,
                 const EventStack *stack,
                 const Event *waker,
                 const Tracer *tracer)
{
  static const char *const states[N_WAIT_STATES] = {
    [STATE_SLEEPING] = WAIT_SLEEPING,
    [STATE_BLOCKED] = WAIT_BLOCKED,
    [STATE_PREEMPTED] = WAIT_PREEMPTED,
    [STATE_STOPPED] = WAIT_STOPPED,
  };
  const ExtraValue extras[N_WAIT_EXTRAS] = {
    [WAIT_EXTRA_STATE].text = states[span->state],
    [WAIT_EXTRA_RUNNABLE_NS].number = span->runnable_ns,
    [WAIT_EXTRA_NEXT_TID].number = span->next.tid,
    [WAIT_EXTRA_NEXT].text = span->next.name[0] != '\0' ? span->next.name : NULL,
    [WAIT_EXTRA_WAKER_TID].number = span->waker.tid,
    [WAIT_EXTRA_WAKER].text = span->waker.name[0] != '\0' ? span->waker.name : NULL,
    [WAIT_EXTRA_COUNT].number = span->count,
    [WAIT_EXTRA_WAKER_STACK].sample = waker,
  };
  const Event event = {
    .type = EVENT_SAMPLE,
    .cpu = span->cpu,
    .pid = self->pid,
    .tid = self->tid,
    .time_ns = span->start_ns,
    .sample = { .kind = tracer->kind,
                .weight = (uint64_t) span->duration_ns,
                .extras = extras,
                .stack = *stack },
  };

  event_emit (&tracer->sink, &event);
}

void
wait_tally_flush (WaitTally *self, int64_t now_ns, const Tracer *tracer)
{
  static const EventFrame frame = { .name = "[short waits]" };

  for (WaitSpan *sum = self->sums; sum < self->sums + N_WAIT_STATES; sum++)
    if (sum->count > 0 && sum->start_ns <= now_ns - SUM_NS)
      {
        wait_tally_emit (self, sum, &(EventStack){ .frames = &frame, .n_frames = 1 }, NULL, tracer);
        sum->count = 0;
      }
}

void
wait_tally_add (WaitTally *self, const WaitSpan *span, const Tracer *tracer)
{
  WaitSpan *sum = &self->sums[span->state];

  wait_tally_flush (self, span->start_ns, tracer);
  if (sum->count == 0)
    {
      *sum = *span;
      return;
    }
  sum->count++;
  sum->duration_ns += span->duration_ns;
  if (span->runnable_ns >= 0)
    sum->runnable_ns = MAX (sum->runnable_ns, 0) + span->runnable_ns;
  if (sum->next.tid != span->next.tid)
    sum->next = PARTY_UNKNOWN;
  if (sum->waker.tid != span->waker.tid)
    sum->waker = PARTY_UNKNOWN;
}

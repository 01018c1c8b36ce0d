#include "lib/capture/tracers/tracer.h"

bool
tracer_add_probe (const TracerSetup *setup, const Tracepoint *tracepoint, PerfProbe probe, GError **error)
{
  probe.type = PERF_TYPE_TRACEPOINT;
  probe.config = tracepoint->id;
  return perf_plan_add_probe (setup->plan, setup->name, &probe, error);
}

Event
tracer_init_event (EventType type, const Hit *hit)
{
  return (Event){ .type = type,
                  .cpu = hit->stamp.cpu,
                  .pid = MAX (hit->stamp.pid, PID_UNKNOWN),
                  .tid = MAX (hit->stamp.tid, PID_UNKNOWN),
                  .time_ns = hit->stamp.time_ns };
}

void
tracer_emit_incomplete (const Tracer *self, int64_t time_ns)
{
  event_emit_loss (&self->sink, LOSS_INCOMPLETE, CPU_UNKNOWN, time_ns, 1, 1);
}

void
tracer_free (Tracer *self)
{
  if (self != NULL)
    self->class->free (self);
}

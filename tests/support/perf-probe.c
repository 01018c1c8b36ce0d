#include "tests/support/perf-probe.h"

#include <unistd.h>

#include "lib/os/thread.h"

static void
count_sample (Probe *self, const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  if (event->sample.kind != &kind_cpu)
    {
      self->other_weight += event->sample.weight;
      return;
    }
  if (event->sample.weight != 1 || event->cpu < 0 || stack->n_addresses == 0)
    ck_abort_msg ("a sample lacks its weight, CPU or address");
  self->n_samples++;
  self->n_unwindable += stack->user_state != NULL && stack->user_state->stack_size > 0;
  self->n_in_kernel += stack->n_kernel > 0;
  self->n_by_end[stack->end]++;
}

static bool
is_unsampled_time (const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  return event->type == EVENT_SAMPLE && stack->n_frames == 1 &&
         (g_str_equal (stack->frames[0].name, UNSAMPLED_BRIEF) ||
          g_str_equal (stack->frames[0].name, UNSAMPLED_KERNEL));
}

static void
on_event (const Event *event, gpointer data)
{
  Probe *self = data;

  if (event->time_ns != TIME_UNKNOWN && event->time_ns < self->latest_ns)
    ck_abort_msg ("events are out of order");
  self->latest_ns = MAX (self->latest_ns, event->time_ns);
  if (is_unsampled_time (event))
    return;
  g_array_append_val (self->events, *event);

  if (event->type == EVENT_SAMPLE)
    count_sample (self, event);
  else if (event->type == EVENT_LOST && event->lost.reason == LOSS_UNPARSED)
    ck_abort_msg ("a record was not understood");
  else if (event->type == EVENT_LOST && event->lost.reason == LOSS_LOST)
    self->n_lost += event->lost.n_samples;
  else if (event->type == EVENT_KIND)
    g_string_append_printf (self->text, "kind %s in %s\n", event->kind->name, event->kind->unit);
  else if (event->type == EVENT_FACT)
    g_string_append_printf (self->text, "%s=%s\n", event->fact.key, event->fact.value);
  else if (event->type == EVENT_NOTE)
    g_string_append_printf (self->text, "%s\n", event->note);
  else if (event->type == EVENT_EXEC)
    g_string_append_printf (self->text, "exec %s\n", event->task.name);
  else if (event->type == EVENT_MAP)
    g_string_append_printf (self->text, "map %s with an id of %d bytes\n", event->map.path,
                            event->map.build_id.size);
}

SourceOptions
own_process (void)
{
  static const char *const events[] = { "cpu", NULL };
  static int32_t pid;
  static RunState *run;

  if (run == NULL)
    run = run_state_new (&(MachineOptions){ 0 }, true);
  pid = getpid ();
  return (SourceOptions){ .pids = &pid,
                          .n_pids = 1,
                          .rate_hz = DEFAULT_RATE_HZ,
                          .events = events,
                          .stack_bytes = DEFAULT_STACK_BYTES,
                          .run = run };
}

void
probe_set_sampling (Probe *self, bool on)
{
  ck_assert (self->source->class->set_sampling (self->source, on, NULL));
}

void
probe_drain (Probe *self)
{
  ck_assert (self->source->class->drain (self->source, NULL));
}

void
probe_pump (Probe *self, bool flush)
{
  probe_drain (self);
  self->source->class->dispatch (self->source, flush, &(EventSink){ on_event, self });
}

Probe
probe_start (const SourceOptions *options)
{
  g_autoptr (GError) error = NULL;
  Probe self = { .source = engine_perf.open (options, &error) };

  if (g_error_matches (error, STASHPROF_ERROR, STASHPROF_ERROR_PERMISSION))
    skip_test ("%s", error->message);
  ck_assert_msg (self.source != NULL, "%s", error != NULL ? error->message : "");
  self.events = g_array_new (FALSE, FALSE, sizeof (Event));
  self.text = g_string_new (NULL);
  probe_set_sampling (&self, true);
  return self;
}

void
probe_stop (Probe *self)
{
  probe_set_sampling (self, false);
  probe_pump (self, true);
}

void
probe_clear (Probe *self)
{
  ck_assert (self->source->class->close (self->source, NULL));
  g_array_unref (self->events);
  g_string_free (self->text, TRUE);
}

uint64_t
probe_count (const Probe *self, EventType type, int32_t tid)
{
  uint64_t count = 0;

  for (guint i = 0; i < self->events->len; i++)
    count += g_array_index (self->events, Event, i).type == type &&
             g_array_index (self->events, Event, i).tid == tid;
  return count;
}

const char *
error_of (const SourceOptions *options, StashprofError code)
{
  g_autoptr (GError) error = NULL;

  ck_assert_ptr_null (engine_perf.open (options, &error));
  ck_assert_msg (error->code == (int) code, "%s", error->message);
  return textf ("%s", error->message);
}

__attribute__ ((noinline, no_sanitize_address)) void
burn (int64_t cpu_ms)
{
  volatile char stack[2 * DEFAULT_STACK_BYTES];

  for (const int64_t end_ns = clock_thread_cpu_ns () + cpu_ms * 1000000; clock_thread_cpu_ns () < end_ns;)
    for (size_t i = 0; i < sizeof stack; i++)
      stack[i] = (char) i;
}

void
probe_work_until (Probe *self, uint64_t n_samples)
{
  while (self->n_samples < n_samples)
    {
      burn (5);
      probe_pump (self, false);
    }
}

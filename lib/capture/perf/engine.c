/* The perf engine. The drain thread copies records from the rings into an inbox; the worker takes the
 * inbox, puts its records in order and decodes them. */
#include <inttypes.h>

#include "lib/capture/bpf/reader.h"
#include "lib/capture/perf-events/inbox.h"
#include "lib/capture/perf-events/kernel.h"
#include "lib/capture/perf/duplicate-filter.h"
#include "lib/capture/perf/softirq-frames.h"
#include "lib/capture/perf/unsampled.h"
#include "lib/capture/target.h"
#include "lib/capture/tracers/tracers.h"
#include "lib/formats/perf/decoder.h"
#include "lib/formats/perf/event-names.h"
#include "lib/os/thread.h"

enum
{
  DRAIN_INTERVAL_MS = 25,
  CPU_CHECK_INTERVAL_NS = 200000000,
};

typedef struct
{
  Source source;
  PerfPlan *plan;
  PerfInbox *inbox;

  /* Used by the drain thread */
  PerfCounters *counters;
  bool is_sampling;
  int64_t cpus_checked_ns;

  /* Used by the worker thread */
  PerfQueue *records;
  PerfEventTable *events;
  PerfDecoder *decoder;
  KernelReader *kernel_reader; /* NULL without eBPF programs */
  DuplicateFilter *duplicates;
  Tracers *tracers;
  KernelRanges softirq_frames;
  PerfUnsampled *unsampled;      /* NULL unless the source fills in time */
  PerfThreadTimes *thread_times; /* or NULL */
  const EventSink *sink;         /* during a dispatch */
  const PerfRecord *record;      /* that is being decoded, or NULL */
  bool has_begun;
  bool awaits_exec;
  int64_t clock_offset_ns;
  int64_t emitted_ns;
  uint64_t n_lost;
} PerfSource;

/* The drain thread */

static bool
perf_drain (Source *source, GError **error G_GNUC_UNUSED)
{
  PerfSource *self = (PerfSource *) source;
  const int64_t now_ns = clock_now_ns ();

  perf_inbox_fill (self->inbox, self->counters, self->is_sampling);
  if (now_ns - self->cpus_checked_ns >= CPU_CHECK_INTERVAL_NS)
    {
      perf_counters_follow_cpus (self->counters);
      self->cpus_checked_ns = clock_now_ns ();
    }
  return true;
}

static bool
perf_set_sampling (Source *source, bool on, GError **error)
{
  PerfSource *self = (PerfSource *) source;

  /* Order the notices so that every event is enabled between an ON notice and the next OFF. */
  self->is_sampling = on;
  if (!on)
    {
      tracers_prepare_stop (self->tracers);
      perf_inbox_add_on_off (self->inbox, false);
    }
  if (!perf_counters_set_sampling (self->counters, on, error))
    return false;
  if (on)
    perf_inbox_add_on_off (self->inbox, true);
  else
    {
      const uint64_t n_lost = perf_counters_count_lost (self->counters);

      /* Only reading the rings shows whether they were full. */
      perf_inbox_fill (self->inbox, self->counters, false);
      perf_inbox_add_losses (self->inbox, self->counters, n_lost);
    }
  return true;
}

static void
perf_get_poll_fds (Source *source, GArray *fds)
{
  perf_counters_get_poll_fds (((PerfSource *) source)->counters, fds);
}

/* The worker */

/* Tasks outside our pid namespace have pid 0 too, but unlike the idle task they run user code. */
static bool
is_idle (const Event *sample)
{
  const EventStack *stack = &sample->sample.stack;

  return sample->pid == 0 && stack->n_addresses == stack->n_kernel;
}

/* A clock event fires on an idle CPU too, where only softirqs count as work. Other events are always kept. */
static bool
keep_work_of_idle_cpu (const PerfSource *self, Event *sample)
{
  return !kind_is_cpu_clock (sample->sample.kind) ||
         softirq_frames_cut (&self->softirq_frames, &sample->sample.stack);
}

static void
mark_as_outsider (Event *sample)
{
  sample->pid = sample->tid = PID_UNKNOWN;
  sample->sample.comm = "[outside the container]";
}

/* An overflow affects a whole ring, and clock events write only to the main lane. Throttling affects one
 * event. */
static bool
spares_cpu_clock (const PerfSource *self, LossReason reason)
{
  const PerfEvent *event =
      self->record != NULL ? perf_event_table_find_record (self->events, self->record) : NULL;

  if (event == NULL)
    return false;
  if (reason == LOSS_THROTTLED)
    return !perf_is_clock (event->attr.type, event->attr.config);
  return reason == LOSS_LOST && perf_plan_get_event (self->plan, event->index)->probe.lane != PERF_LANE_MAIN;
}

static void
forward_event (const Event *event, gpointer data)
{
  PerfSource *self = data;
  Event copy = *event;

  if (event->type == EVENT_LOST)
    copy.lost.spares_cpu_clock = spares_cpu_clock (self, event->lost.reason);
  if (self->unsampled != NULL)
    perf_unsampled_observe (self->unsampled, &copy);

  /* At the exec, tracers flush their earlier events. Do this while `awaits_exec` still drops those. */
  tracers_observe (self->tracers, event);

  /* Kernels before 3.16 show an exec as a rename. */
  if (self->awaits_exec && event->type == EVENT_RENAME)
    copy.type = EVENT_EXEC;
  if (target_is_before_exec (&self->awaits_exec, &copy) ||
      (event->type == EVENT_SAMPLE && is_idle (event) && !keep_work_of_idle_cpu (self, &copy)))
    return;

  if (event->pid == 0 && event->type == EVENT_SAMPLE && !is_idle (event))
    mark_as_outsider (&copy);
  else if (event->pid == 0 && event->type != EVENT_SAMPLE && event->type != EVENT_LOST &&
           event->type != EVENT_SYMBOL)
    return;

  /* A record is timestamped shortly before it is written, so it may arrive slightly out of order. */
  if (event->time_ns != TIME_UNKNOWN)
    copy.time_ns = self->emitted_ns = MAX (self->emitted_ns, event->time_ns + self->clock_offset_ns);
  event_emit (self->sink, &copy);
}

static void
forward_traced_event (const Event *event, gpointer data)
{
  PerfSource *self = data;
  Event copy = *event;

  if (event->pid == 0 && event->type == EVENT_SAMPLE && !is_idle (event))
    mark_as_outsider (&copy);
  if (event->type == EVENT_LOST)
    copy.lost.spares_cpu_clock = true;
  if (!target_is_before_exec (&self->awaits_exec, &copy))
    event_emit (self->sink, &copy);
}

/* Events whose records did not fit have no thread and no stack, but they belong in the total. */
static void
emit_missed (PerfSource *self, const PerfNotice *notice)
{
  static const EventFrame frame = { .name = UNSAMPLED_LOST };
  Event event = event_init (EVENT_SAMPLE);

  event.time_ns = notice->time_ns;
  event.sample.kind = perf_event_table_get (self->events, notice->event)->kind;
  event.sample.weight = notice->n_missed;
  event.sample.comm = frame.name;
  event.sample.stack = (EventStack){ .frames = &frame, .n_frames = 1 };
  forward_event (&event, self);
}

static void
take_notice (PerfSource *self, const PerfNotice *notice)
{
  if (notice->type == PERF_NOTICE_MISSED)
    {
      emit_missed (self, notice);
      return;
    }
  tracers_notify (self->tracers, notice);
  if (self->unsampled != NULL)
    perf_unsampled_notify (self->unsampled, notice);
}

static void
forward_unsampled_event (const Event *event, gpointer data)
{
  PerfSource *self = data;
  Event copy = *event;

  if (event->time_ns != TIME_UNKNOWN)
    copy.time_ns = self->emitted_ns = MAX (self->emitted_ns, event->time_ns);
  event_emit (self->sink, &copy);
}

static bool
take_tick (PerfSource *self, PerfSample *sample, const KernelRecord *record)
{
  Cursor payload = record->payload;

  sample->period = cursor_u64 (&payload);

  const uint64_t timer = cursor_u64 (&payload);

  if (payload.failed || timer >= self->plan->events->len)
    return false;
  perf_decoder_add_sample (self->decoder, perf_event_table_get (self->events, timer), sample, &record->stack);
  return true;
}

static bool
read_kernel_record (PerfSource *self, const PerfEvent *output, const PerfRecord *record)
{
  KernelRecord parsed;
  PerfSample sample;

  if (!perf_record_parse_sample (record, &output->attr, &sample) ||
      !kernel_reader_read (self->kernel_reader, sample.raw, &parsed))
    return false;
  if (!self->awaits_exec)
    kernel_reader_answer_miss (self->kernel_reader, &sample.stamp);
  if (perf_plan_get_event (self->plan, output->index)->probe.role / N_OUTPUTS == PRODUCER_TIMER)
    return take_tick (self, &sample, &parsed);
  tracers_take_hit (self->tracers, output->index,
                    &(Hit){ parsed.role, sample.stamp, .raw = parsed.payload, .stack = parsed.stack });
  return true;
}

/* False for a record that no eBPF program wrote. */
static bool
take_kernel_record (PerfSource *self, const PerfRecord *record)
{
  const PerfEvent *event = self->kernel_reader != NULL && record->type == PERF_RECORD_SAMPLE
                               ? perf_event_table_find_record (self->events, record)
                               : NULL;

  if (event == NULL || !perf_planned_event_is_output (perf_plan_get_event (self->plan, event->index)))
    return false;
  if (!read_kernel_record (self, event, record))
    event_emit_loss (self->sink, LOSS_UNPARSED, CPU_UNKNOWN, TIME_UNKNOWN, 1, 1);
  return true;
}

static void
decode_record (const PerfRecord *record, gpointer data)
{
  PerfSource *self = data;
  PerfThreadTime report;
  PerfNotice notice;

  self->record = record;
  if (perf_inbox_read_notice (record, &notice))
    take_notice (self, &notice);
  else if (self->thread_times != NULL && perf_thread_times_parse (self->thread_times, record, &report))
    perf_unsampled_end_thread (self->unsampled, &report);
  else if (!take_kernel_record (self, record) && duplicate_filter_accept (self->duplicates, record) &&
           !tracers_take (self->tracers, self->events, record))
    perf_decoder_decode (record, self->decoder);
  self->record = NULL;
}

/* In the order of -e. */
static void
declare_kinds (PerfSource *self, const EventSink *sink)
{
  g_autoptr (GString) names = g_string_new (NULL);
  const char *last_name = NULL;

  for (uint32_t i = PERF_TRACKER + 1; i < self->plan->events->len; i++)
    {
      const PerfPlannedEvent *event = perf_plan_get_event (self->plan, i);

      if (event->name == NULL)
        continue;
      if (event->is_probe)
        tracers_declare (self->tracers, i, sink);
      else
        perf_event_table_declare (self->events, perf_event_table_get (self->events, i), sink);
      if (!event->is_probe && self->unsampled != NULL)
        perf_unsampled_add_kind (self->unsampled, perf_event_table_get (self->events, i)->kind);
      if (!event->is_probe || g_strcmp0 (event->name, last_name) != 0)
        g_string_append_printf (names, "%s%s", names->len > 0 ? "," : "", event->name);
      last_name = event->name;
    }
  event_emit_fact (sink, FACT_EVENT, "%s", names->str);
}

static void
begin (PerfSource *self, const EventSink *sink)
{
  const PerfPlan *plan = self->plan;

  self->has_begun = true;
  declare_kinds (self, sink);
  event_emit_fact (sink, FACT_RATE_HZ, "%" PRIu32, plan->rate_hz);
  event_emit_fact (sink, FACT_UNWIND, "%s",
                   unwind_mode_names[plan->programs != NULL  ? UNWIND_KERNEL
                                     : plan->stack_bytes > 0 ? UNWIND_DWARF
                                                             : UNWIND_FP]);
  if (plan->stack_bytes > 0)
    event_emit_fact (sink, FACT_STACK_BYTES, "%" PRIu32, plan->stack_bytes);
  for (guint i = 0; i < plan->notes->len; i++)
    event_emit_note (sink, "%s", (const char *) g_ptr_array_index (plan->notes, i));

  for (guint i = 0; i < plan->attached_pids->len; i++)
    {
      Event attach = event_init (EVENT_ATTACH);

      attach.pid = g_array_index (plan->attached_pids, int32_t, i);
      event_emit (sink, &attach);
    }
}

static void
perf_dispatch (Source *source, bool flush, const EventSink *sink)
{
  PerfSource *self = (PerfSource *) source;
  g_autoptr (GPtrArray) notes = g_ptr_array_new_with_free_func (g_free);
  const PerfReceipt receipt = perf_inbox_take (self->inbox, self->records, self->events, notes);

  self->sink = sink;
  self->clock_offset_ns = receipt.clock_offset_ns;
  if (!self->has_begun)
    begin (self, sink);
  for (guint i = 0; i < notes->len; i++)
    event_emit_note (sink, "%s", (const char *) g_ptr_array_index (notes, i));
  if (self->thread_times != NULL)
    perf_thread_times_collect (self->thread_times, self->records);
  while (perf_queue_pop (self->records, flush ? INT64_MAX : receipt.complete_ns, decode_record, self))
    perf_inbox_set_backlog (self->inbox, perf_queue_get_size (self->records));
  if (self->unsampled != NULL)
    perf_unsampled_tick (self->unsampled, flush ? INT64_MAX : receipt.complete_ns);
  tracers_tick (self->tracers, receipt.complete_ns);
  if (receipt.n_lost > self->n_lost)
    {
      perf_decoder_add_counted_loss (self->decoder, receipt.n_lost - self->n_lost,
                                     receipt.may_have_overflowed);
      self->n_lost = receipt.n_lost;
    }
}

/* Opening and closing */

static bool
perf_close (Source *source, GError **error G_GNUC_UNUSED)
{
  PerfSource *self = (PerfSource *) source;

  tracers_free (self->tracers);
  perf_unsampled_free (self->unsampled);
  perf_thread_times_free (self->thread_times);
  perf_counters_free (self->counters);
  kernel_reader_free (self->kernel_reader);
  duplicate_filter_free (self->duplicates);
  perf_decoder_free (self->decoder);
  perf_event_table_free (self->events);
  perf_queue_free (self->records);
  perf_inbox_free (self->inbox);
  perf_plan_free (self->plan);
  g_free (self);
  return true;
}

static const SourceClass perf_source_class = {
  .set_sampling = perf_set_sampling,
  .get_poll_fds = perf_get_poll_fds,
  .drain = perf_drain,
  .dispatch = perf_dispatch,
  .close = perf_close,
};

static PerfEventTable *
make_event_table (const PerfPlan *plan)
{
  PerfEventTable *events = perf_event_table_new ();

  for (uint32_t i = 0; i < plan->events->len; i++)
    {
      const PerfAttr layout = perf_plan_get_layout (plan, i);
      PerfEvent *event = perf_event_table_add (events, &layout);

      event->name = g_strdup (perf_plan_get_event (plan, i)->name);
      event->kind = perf_plan_get_event (plan, i)->is_cpu ? &kind_cpu : NULL;
      event->is_declared = perf_plan_get_event (plan, i)->is_probe; /* by its tracer */
    }
  return events;
}

static bool
plan_events (PerfSource *self, const SourceOptions *options, GError **error)
{
  for (const char *const *name = options->events; *name != NULL; name++)
    if (tracers_know (*name) ? !tracers_add (self->tracers, *name, options, error)
                             : !perf_plan_add_sampler (self->plan, *name, error))
      return false;
  return true;
}

/* Only per-task timers miss short tasks. Polls can be ordered among the events only if both use one clock. */
static void
watch_unsampled_time (PerfSource *self, const SourceOptions *options)
{
  self->source.fills_in_time = options->n_pids > 0 && self->plan->programs == NULL &&
                               perf_plan_get_event (self->plan, PERF_TRACKER)->attr.use_clockid;
  if (!self->source.fills_in_time)
    return;
  if (self->plan->n_samplers > 0)
    self->thread_times = perf_thread_times_new (self->plan, options->pids, options->n_pids);
  self->unsampled = perf_unsampled_new (self->plan, options, (EventSink){ forward_unsampled_event, self });
}

static bool
open_counters (PerfSource *self, const SourceOptions *options, GError **error)
{
  self->inbox = perf_inbox_new (self->plan);
  self->events = make_event_table (self->plan);
  self->decoder = perf_decoder_new (self->events, (EventSink){ forward_event, self });
  perf_decoder_set_arch (self->decoder, self->plan->stack_bytes > 0 ? ARCH_X86_64 : ARCH_UNKNOWN);
  if (self->plan->programs != NULL)
    self->kernel_reader = kernel_reader_new (self->plan->programs, options->run);
  watch_unsampled_time (self, options);
  self->counters = perf_counters_new (self->plan, options, perf_inbox_get_listener (self->inbox), error);
  if (self->counters == NULL)
    return false;
  if (self->thread_times != NULL && !perf_thread_times_open_rings (self->thread_times, self->plan))
    g_clear_pointer (&self->thread_times, perf_thread_times_free);
  self->duplicates = duplicate_filter_new (self->events, perf_counters_get_late_threads (self->counters));
  return true;
}

static Source *
perf_open (const SourceOptions *options, GError **error)
{
  PerfPlan *plan = perf_plan_new (options, error);

  if (plan == NULL)
    return NULL;

  PerfSource *self = g_new0 (PerfSource, 1);

  self->source = (Source){ .class = &perf_source_class, .drain_interval_ms = DRAIN_INTERVAL_MS };
  self->plan = plan;
  self->cpus_checked_ns = clock_now_ns ();

  /* enable_on_exec would undo a pause. We sample the waiting child instead, and drop what comes before
   * its exec. */
  self->awaits_exec = options->is_launched;

  if (options->n_pids == 0 && plan->sees_kernel)
    self->softirq_frames = softirq_frames_find (options->run->kernel_symbols);
  self->records = perf_queue_new ();
  self->tracers = tracers_new (plan, (EventSink){ forward_traced_event, self });
  if (!plan_events (self, options, error) || !open_counters (self, options, error))
    {
      perf_close (&self->source, NULL);
      return NULL;
    }
  return &self->source;
}

static void
examine_source (PerfSource *self, const SourceOptions *options, GPtrArray *findings)
{
  const PerfPlan *plan = self->plan;
  g_autoptr (GPtrArray) tight = g_ptr_array_new_with_free_func (g_free);
  const PerfPlannedEvent *first = perf_plan_get_event (plan, PERF_TRACKER + 1);

  while (first->name == NULL)
    first++;
  perf_inbox_take (self->inbox, self->records, self->events, tight);
  findings_add (findings, "perf_event_open", true, "samples %s", first->name);
  findings_add (findings, "kernel stacks", plan->sees_kernel, "%s",
                plan->sees_kernel ? "allowed" : "need root, or kernel.perf_event_paranoid at 1 or less")
      ->is_optional = true;
  if (plan->programs != NULL || plan->kernel_refusal != NULL)
    findings_add (findings, "--unwind kernel", plan->programs != NULL, "%s%s",
                  plan->programs != NULL ? "eBPF programs unwind each stack where it is"
                                         : "stacks are copied instead: ",
                  plan->programs != NULL ? "" : plan->kernel_refusal)
        ->is_optional = true;
  findings_add (findings, "sample rate", plan->rate_hz == options->rate_hz,
                "kernel.perf_event_max_sample_rate allows %" PRId64 " Hz",
                perf_kernel_get_setting ("max_sample_rate", plan->rate_hz))
      ->is_optional = true;
  if (tight->len > 0)
    findings_add (findings, "locked memory", false, "%s", (const char *) g_ptr_array_index (tight, 0))
        ->is_optional = true;
  else
    findings_add (findings, "locked memory", true, "a buffer of %zu KiB for each CPU",
                  perf_counters_get_ring_size (self->counters) >> 10);
}

static void
perf_examine (const SourceOptions *options, GPtrArray *findings)
{
  g_autoptr (GError) error = NULL;
  Source *source = perf_open (options, &error);

  if (source == NULL)
    {
      findings_add (findings, "perf_event_open", false, "%s", error->message);
      return;
    }
  examine_source ((PerfSource *) source, options, findings);
  perf_close (source, NULL);
  tracers_examine (options, findings);
}

const Engine engine_perf = {
  .name = "perf",
  .summary = "perf_event_open, with stacks unwound as they arrive",
  .examine = perf_examine,
  .open = perf_open,
};

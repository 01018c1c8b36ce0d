#include "lib/capture/tracefs/pipe-source.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/capture/target.h"
#include "lib/os/proc-text.h"

enum
{
  /* Before Linux 2.6.30, what does not fit into one read is thrown away. Since then, a read that has
   * room ends with a whole record. */
  READ_BYTES = 64 << 10,

  /* Read the pipe often: /proc/PID/maps can be read only while the sampled process still runs. */
  DRAIN_INTERVAL_MS = 10,

  /* A busy machine can fill the pipe as fast as it is read, and a drain must end. */
  MAX_DRAIN_BYTES = 8 << 20,

  /* Beyond this the text stays with the kernel, which keeps it more compactly and counts what it loses. */
  MAX_QUEUE_BYTES = 64 << 20,
};

bool
pipe_source_check_options (const char *engine, const SourceOptions *options, GError **error)
{
  const char *lack = NULL;

  if (options->cgroup != NULL)
    lack = "cannot record a cgroup";
  else if (options->unwind == UNWIND_DWARF || options->unwind == UNWIND_KERNEL)
    lack = "can only follow frame pointers";
  for (size_t i = 0; options->events[i] != NULL; i++)
    if (strcmp (options->events[i], kind_cpu.name) != 0)
      lack = "records only the event cpu";
  return lack == NULL ||
         fail (error, STASHPROF_ERROR_UNSUPPORTED, "the %s engine %s\nUse --engine perf.", engine, lack);
}

Finding *
pipe_source_add_finding (GPtrArray *findings, const char *need, const char *detail, GError **error)
{
  g_autoptr (GError) problem = g_steal_pointer (error);

  return findings_add (findings, need, problem == NULL, "%s", problem == NULL ? detail : problem->message);
}

TracingDir *
pipe_source_examine_dir (const SourceOptions *options, GPtrArray *findings)
{
  GError *error = NULL;
  TracingDir *dir = tracing_dir_open (options->tracing_dir, &error);
  const char *detail = dir != NULL && !dir->was_unmounted ? dir->path : "not mounted, but it can be";

  pipe_source_add_finding (findings, "a tracing directory", detail, &error);
  return dir;
}

void
pipe_source_init (PipeSource *self, const SourceClass *class)
{
  *self = (PipeSource){
    .source = { .class = class, .drain_interval_ms = DRAIN_INTERVAL_MS, .lacks_maps = true },
    .fd = -1,
    .notes = g_ptr_array_new_with_free_func (g_free),
    .queue.bytes = g_byte_array_new (),
    .batch.bytes = g_byte_array_new (),
  };
  pthread_mutex_init (&self->mutex, NULL);
}

static void
discard (const PipeSource *self)
{
  uint8_t bytes[READ_BYTES];

  while (TEMP_FAILURE_RETRY (read (self->fd, bytes, sizeof bytes)) > 0)
    ;
}

/* The offset from the trace clock to CLOCK_MONOTONIC is unknown, but each record was written within its
 * batch's time range. Adjust the offset by the least amount that keeps the record in that range. */
static void
emit_on_our_clock (const Event *event, gpointer data)
{
  PipeSource *self = data;
  Event moved = *event;

  moved.time_ns = TIME_UNKNOWN;
  if (event->time_ns >= 0 && self->batch.start_ns != 0)
    {
      const int64_t offset_ns = CLAMP (self->clock_offset_ns, self->batch.start_ns - event->time_ns,
                                       self->batch.end_ns - event->time_ns);

      moved.time_ns = event->time_ns + offset_ns;

      /* A loss has the timestamp of the previous sample, which may be from an earlier batch. */
      if (event->type == EVENT_SAMPLE)
        self->clock_offset_ns = offset_ns;
    }
  event_emit (&self->sink, &moved);
}

static void
emit_after_exec (const Event *event, gpointer data)
{
  PipeSource *self = data;

  if (!target_is_before_exec (&self->awaits_exec, event))
    event_emit (&self->sink, event);
}

bool
pipe_source_open (PipeSource *self, const TracingDir *dir, const TraceOptions *options, GError **error)
{
  self->fd = tracing_dir_open_file (dir, "trace_pipe", O_RDONLY | O_NONBLOCK, error);
  if (self->fd < 0)
    return false;
  discard (self);
  self->parser_sink = (EventSink){ self->source.has_own_clock ? emit_on_our_clock : emit_after_exec, self };
  self->parser = trace_parser_new (&self->parser_sink, options);
  self->splitter = line_splitter_new (trace_parser_add_line, self->parser);
  return true;
}

void
pipe_source_close (PipeSource *self)
{
  if (self->fd >= 0 && !self->is_sampling)
    discard (self);
  if (self->fd >= 0)
    close (self->fd);
  g_clear_pointer (&self->splitter, line_splitter_free);
  g_clear_pointer (&self->parser, trace_parser_free);
  g_ptr_array_unref (self->notes);
  g_byte_array_unref (self->queue.bytes);
  g_byte_array_unref (self->batch.bytes);
  pthread_mutex_destroy (&self->mutex);
}

/* One scheduler tick if the kernel has no high-resolution timers; otherwise 1. */
static int64_t
read_timer_resolution_ns (void)
{
  static const char label[] = ".resolution:";
  ProcText text;
  const char *line = strstr (proc_text_read (&text, AT_FDCWD, "/proc/timer_list"), label);
  const int64_t resolution_ns = line != NULL ? g_ascii_strtoll (line + strlen (label), NULL, 10) : 1;

  return CLAMP (resolution_ns, 1, NS_PER_SECOND);
}

void
pipe_source_set_period (PipeSource *self, int64_t period_ns)
{
  const int64_t resolution_ns = read_timer_resolution_ns ();
  const int64_t true_period_ns = MAX (period_ns, resolution_ns);

  self->rate_hz = (uint32_t) ((NS_PER_SECOND + true_period_ns / 2) / true_period_ns);
  if (resolution_ns > period_ns)
    pipe_source_add_note (
        self, "Sampled at the scheduler's tick, since this kernel has no high-resolution timers.");
}

void
pipe_source_note_sampling (PipeSource *self, bool is_sampling)
{
  self->is_sampling = is_sampling;
  if (is_sampling)
    self->unread_since_ns = clock_now_ns ();
}

void
pipe_source_add_note (PipeSource *self, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_ptr_array_add (self->notes, g_strdup_vprintf (format, arguments));
  va_end (arguments);
}

/* Many kernels would wake a poll for each record, and the profile would be full of the profiler. */
void
pipe_source_get_poll_fds (G_GNUC_UNUSED Source *source, G_GNUC_UNUSED GArray *fds)
{
}

/* Returns the length of the queue. */
static size_t
enqueue (PipeSource *self, const uint8_t *bytes, size_t size)
{
  HOLD_LOCK (&self->mutex);

  if (self->unread_since_ns != 0)
    {
      self->queue.start_ns = self->queue.start_ns != 0 ? self->queue.start_ns : self->unread_since_ns;
      self->queue.end_ns = clock_now_ns ();
    }
  return g_byte_array_append (self->queue.bytes, bytes, (guint) size)->len;
}

bool
pipe_source_drain (Source *source, GError **error)
{
  PipeSource *self = (PipeSource *) source;
  const int64_t start_ns = clock_now_ns ();
  uint8_t bytes[READ_BYTES];
  size_t n_drained = 0;
  size_t n_queued = enqueue (self, (const uint8_t *) "", 0);

  while (!self->is_sampling || (n_drained < MAX_DRAIN_BYTES && n_queued < MAX_QUEUE_BYTES))
    {
      ssize_t size = TEMP_FAILURE_RETRY (read (self->fd, bytes, sizeof bytes));

      if (size <= 0)
        {
          self->unread_since_ns = self->is_sampling ? start_ns : 0;
          return size == 0 || errno == EAGAIN || fail_errno (error, "cannot read trace_pipe");
        }
      n_drained += (size_t) size;
      n_queued = enqueue (self, bytes, (size_t) size);
    }
  return true;
}

static void
emit_preamble (const PipeSource *self)
{
  event_emit_kind (&self->sink, &kind_cpu);
  event_emit_fact (&self->sink, FACT_EVENT, "%s", self->event_name);
  event_emit_fact (&self->sink, FACT_RATE_HZ, "%u", self->rate_hz);
  for (guint i = 0; i < self->notes->len; i++)
    event_emit_note (&self->sink, "%s", (const char *) self->notes->pdata[i]);
}

static void
take_batch (PipeSource *self)
{
  HOLD_LOCK (&self->mutex);
  GByteArray *spent = self->batch.bytes;

  self->batch = self->queue;
  self->queue = (PipeText){ .bytes = g_byte_array_set_size (spent, 0) };
}

void
pipe_source_dispatch (Source *source, bool flush, const EventSink *sink)
{
  PipeSource *self = (PipeSource *) source;

  self->sink = *sink;
  if (!self->has_begun)
    emit_preamble (self);
  self->has_begun = true;

  take_batch (self);
  if (source->has_own_clock && self->batch.start_ns != 0)
    {
      event_emit_span (sink, self->batch.start_ns);
      event_emit_span (sink, self->batch.end_ns);
    }
  if (self->batch.bytes->len > 0)
    line_splitter_feed (self->splitter, (const char *) self->batch.bytes->data, self->batch.bytes->len);
  if (flush)
    {
      line_splitter_finish (self->splitter);
      trace_parser_finish (self->parser);
    }
  else
    trace_parser_catch_up (self->parser);
}

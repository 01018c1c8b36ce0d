/* The base of the ftrace and sysprof engines: a source that queues the text of `trace_pipe` and parses it at
 * dispatch. An engine's own struct starts with PipeSource. For threads, see SourceClass. */
#pragma once

#include "lib/capture/source.h"
#include "lib/capture/tracefs/tracing-dir.h"
#include "lib/formats/ftrace/trace-parser.h"
#include "lib/os/thread.h"
#include "lib/util/line-splitter.h"

/* Text from the pipe, and the times by CLOCK_MONOTONIC between which the kernel recorded it. */
typedef struct
{
  GByteArray *bytes;
  int64_t start_ns; /* 0 if the kernel recorded nothing, since sampling was off */
  int64_t end_ns;
} PipeText;

typedef struct
{
  Source source;
  int fd;                  /* or -1 */
  bool is_sampling;        /* the engine keeps this up to date, with pipe_source_note_sampling() */
  int64_t unread_since_ns; /* no record in the pipe is older; 0 when none can be there */

  /* Emitted by the first dispatch. */
  const char *event_name;
  uint32_t rate_hz;
  GPtrArray *notes;

  pthread_mutex_t mutex;
  PipeText queue; /* guarded by the mutex */

  PipeText batch;          /* this and the rest belong to dispatch */
  int64_t clock_offset_ns; /* for a source with its own clock: from that to CLOCK_MONOTONIC */
  bool has_begun;
  bool awaits_exec; /* an engine that sees execs sets it for a launched command */
  EventSink sink;
  EventSink parser_sink; /* shifts times or drops pre-exec events, then calls `sink` */
  TraceParser *parser;
  LineSplitter *splitter;
} PipeSource;

/* Fails with STASHPROF_ERROR_UNSUPPORTED for options that no text engine has. */
bool pipe_source_check_options (const char *engine, const SourceOptions *options, GError **error);

/* Adds a finding that is met unless `*error` is set, and clears `*error`. The array owns the result. */
Finding *pipe_source_add_finding (GPtrArray *findings, const char *need, const char *detail, GError **error);

/* Opens the tracing directory, or gives NULL, and adds a finding about it. */
TracingDir *pipe_source_examine_dir (const SourceOptions *options, GPtrArray *findings);

void pipe_source_init (PipeSource *self, const SourceClass *class);

/* Opens the pipe, with tracing off, and discards what is in it. */
bool pipe_source_open (PipeSource *self, const TracingDir *dir, const TraceOptions *options, GError **error);

/* Closes the pipe if it is open, emptying it first if tracing is off, and frees the members. */
void pipe_source_close (PipeSource *self);

/* Sets `rate_hz` to what a timer with that period gives on this kernel. */
void pipe_source_set_period (PipeSource *self, int64_t period_ns);

void pipe_source_note_sampling (PipeSource *self, bool is_sampling);
void pipe_source_add_note (PipeSource *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* For SourceClass. */
void pipe_source_get_poll_fds (Source *source, GArray *fds);
bool pipe_source_drain (Source *source, GError **error);
void pipe_source_dispatch (Source *source, bool flush, const EventSink *sink);

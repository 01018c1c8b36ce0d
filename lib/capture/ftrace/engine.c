/* The `ftrace` engine: a stack trace each time that a timer fires, from a tracefs instance. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/capture/ftrace/cpu-timers.h"
#include "lib/capture/ftrace/instance.h"
#include "lib/capture/target.h"
#include "lib/capture/time-namespace.h"
#include "lib/capture/tracefs/pipe-source.h"
#include "lib/formats/ftrace/task-events.h"
#include "lib/os/descriptors.h"
#include "lib/symbols/kernel-symbols.h"

#define TIMER_EVENT "events/timer/hrtimer_expire_entry"

/* A task other than the idle one is running, or a softirq is. */
#define IS_WORKING "(common_pid != 0 || common_flags & 16)"

/* The inode of the initial pid namespace. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

enum
{
  /* At about 250 bytes a sample, room for eight seconds. */
  BUFFER_KB_PER_HZ = 2,
  MIN_BUFFER_KB = 1 << 10,
  MAX_BUFFER_KB = 16 << 10,
  MAX_THREAD_LISTINGS = 8,
};

typedef struct
{
  PipeSource pipe;
  Instance *instance;
  GArray *timers; /* NULL when the scheduler's tick drives the sampling */
} Ftrace;

typedef struct
{
  const char *name;
  uint64_t address; /* 0 if the kernel hides it */
} TimerFunction;

/* An instance starts with the global tracer's options, whatever those are. */
static const char *const needed_options[] = { "stacktrace", "sym-addr", "context-info", "noraw",
                                              "nohex",      "nobin",    "noblock",      NULL };

/* Not every kernel has these. The table behind `record-tgid` keeps stale entries for reused pids. */
static const char *const wanted_options[] = {
  "userstacktrace", "irq-info", "overwrite",     "nolatency-format", "nosym-offset", "nosym-userobj",
  "noverbose",      "nofields", "norecord-tgid", "norecord-cmd",     NULL,
};

/* Finds the first of `n_names` names that the kernel has. */
static bool
find_timer_function (const char *const *names, size_t n_names, TimerFunction *function, GError **error)
{
  size_t best;

  if (!kernel_symbols_seek (names, n_names, &best, &function->address, error))
    return false;
  function->name = best < n_names ? names[best] : NULL;
  return best < n_names ||
         fail (error, STASHPROF_ERROR_UNSUPPORTED,
               "this kernel has no timer function %s\nIt must be built with CONFIG_HIGH_RES_TIMERS.",
               names[0]);
}

static bool
check_pid_namespace (GError **error)
{
  struct stat status;

  return stat ("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE ||
         fail (error, STASHPROF_ERROR_UNSUPPORTED,
               "the ftrace engine cannot record from inside a pid namespace: the kernel's trace knows "
               "processes only by the host's pids\n"
               "Use --engine perf, or run it in the host's namespace (docker run --pid=host).");
}

static bool
check_tracing_dir (const TracingDir *dir, const SourceOptions *options, GError **error)
{
  if (!tracing_dir_has (dir, "instances") || !tracing_dir_has (dir, TIMER_EVENT))
    return fail (error, STASHPROF_ERROR_UNSUPPORTED,
                 "%s has no instances or no timer events\nThe ftrace engine needs Linux 3.17 or later.",
                 dir->path);
  if (options->n_pids > 0 && !tracing_dir_has (dir, "options/event-fork"))
    return fail (error, STASHPROF_ERROR_UNSUPPORTED,
                 "before Linux 4.7 ftrace cannot follow processes\nRecord the whole system with -a.");
  return tracing_dir_check_writable (dir, "tracing_on", error);
}

static void
use_tick (Ftrace *self, const GError *reason)
{
  struct timespec tick = { 0 };

  /* The coarse clock steps once a tick. */
  clock_getres (CLOCK_MONOTONIC_COARSE, &tick);
  int64_t tick_ns = MAX (tick.tv_nsec, 1);

  self->pipe.event_name = "tick";
  self->pipe.rate_hz = (uint32_t) ((NS_PER_SECOND + tick_ns / 2) / tick_ns);
  pipe_source_add_note (&self->pipe,
                        "Sampled at the scheduler's tick, %u Hz, whatever rate was asked for: %s.",
                        self->pipe.rate_hz, reason->message);
}

static bool
follow_thread (int filter_fd, int32_t tid, GError **error)
{
  g_autofree char *text = g_strdup_printf ("%d ", tid);

  return write (filter_fd, text, strlen (text)) >= 0 ||
         fail_errno (error, "cannot make ftrace follow thread %d", tid);
}

/* New threads of a traced thread are traced automatically, so stop once a listing shows no new thread. */
static bool
follow_process (int filter_fd, int32_t pid, GError **error)
{
  g_autoptr (GHashTable) followed = g_hash_table_new (NULL, NULL);

  for (int i = 0; i < MAX_THREAD_LISTINGS; i++)
    {
      g_autoptr (GArray) threads = perf_target_list_threads (pid);
      guint n_before = g_hash_table_size (followed);

      for (guint k = 0; k < threads->len; k++)
        {
          int tid = g_array_index (threads, int, k);

          if (g_hash_table_add (followed, GINT_TO_POINTER (tid)) && !follow_thread (filter_fd, tid, error))
            return false;
        }
      if (g_hash_table_size (followed) == n_before)
        break;
    }

  /* With an empty pid list, ftrace would trace the whole system. */
  return g_hash_table_size (followed) > 0 ||
         (descriptors_check_room (2, error) &&
          fail (error, STASHPROF_ERROR_FAILED, "there is no process %d", pid));
}

static bool
follow_target (Ftrace *self, const SourceOptions *options, GError **error)
{
  if (options->n_pids == 0)
    return true;

  if (!tracing_dir_write (self->instance->dir, "trace_options", "event-fork", error))
    return false;

  int filter_fd = tracing_dir_open_file (self->instance->dir, "set_event_pid", O_WRONLY, error);
  if (filter_fd < 0)
    return false;

  bool is_followed = true;
  for (size_t i = 0; is_followed && i < options->n_pids; i++)
    is_followed = follow_process (filter_fd, options->pids[i], error);
  close (filter_fd);
  return is_followed;
}

static bool
set_options (const TracingDir *dir, uint32_t rate_hz, GError **error)
{
  g_autofree char *buffer_kb =
      g_strdup_printf ("%u", CLAMP (rate_hz * BUFFER_KB_PER_HZ, MIN_BUFFER_KB, MAX_BUFFER_KB));

  for (size_t i = 0; needed_options[i] != NULL; i++)
    if (!tracing_dir_write (dir, "trace_options", needed_options[i], error))
      return false;
  for (size_t i = 0; wanted_options[i] != NULL; i++)
    tracing_dir_write (dir, "trace_options", wanted_options[i], NULL);

  /* If memory is short this fails, and the buffer keeps its size. */
  tracing_dir_write (dir, "buffer_size_kb", buffer_kb, NULL);
  return tracing_dir_write (dir, "trace_clock", "mono", error);
}

static bool
enable_events (const TracingDir *dir, const TimerFunction *function, GError **error)
{
  /* Without the address every timer is recorded, and the parser picks ours by name. */
  g_autofree char *filter = function->address != 0
                                ? g_strdup_printf (IS_WORKING " && function == 0x%" PRIx64, function->address)
                                : g_strdup (IS_WORKING);

  for (size_t i = 0; task_event_paths[i] != NULL; i++)
    {
      g_autofree char *enable = g_build_filename ("events", task_event_paths[i], "enable", NULL);

      if (!tracing_dir_write (dir, enable, "1", error))
        return false;
    }
  return tracing_dir_write (dir, TIMER_EVENT "/filter", filter, error) &&
         tracing_dir_write (dir, TIMER_EVENT "/enable", "1", error);
}

static bool
set_up (Ftrace *self, const TracingDir *tracing_dir, const SourceOptions *options, GError **error)
{
  pipe_source_set_period (&self->pipe, NS_PER_SECOND / options->rate_hz);

  const int64_t period_ns = NS_PER_SECOND / self->pipe.rate_hz;
  g_autoptr (GError) refusal = NULL;

  self->pipe.event_name = "cpu-clock";
  self->pipe.awaits_exec = options->is_launched;
  self->timers = cpu_timers_open (period_ns, &refusal);
  if (self->timers == NULL)
    use_tick (self, refusal);
  self->instance = instance_new (tracing_dir, error);
  if (self->instance == NULL || !set_options (self->instance->dir, options->rate_hz, error) ||
      !follow_target (self, options, error))
    return false;

  const char *const *names = sampling_timer_functions + (self->timers == NULL);
  size_t n_names = self->timers != NULL ? 1 : g_strv_length ((char **) names);
  TimerFunction function = { 0 };
  if (!find_timer_function (names, n_names, &function, error) ||
      !enable_events (self->instance->dir, &function, error))
    return false;

  TraceOptions trace_options = { .is_live = true,
                                 .timer_function = function.name,
                                 .timer_period_ns = self->timers != NULL ? period_ns : 0,
                                 .time_offset_ns = time_namespace_get_offset_ns (),
                                 .has_kallsyms = function.address != 0 };
  return pipe_source_open (&self->pipe, self->instance->dir, &trace_options, error);
}

/* The timers run only while tracing is on, so that no sample is recorded in part. */
static bool
ftrace_set_sampling (Source *source, bool on, GError **error)
{
  Ftrace *self = (Ftrace *) source;

  if (!on && self->timers != NULL)
    cpu_timers_set_running (self->timers, false);
  if (!tracing_dir_write (self->instance->dir, "tracing_on", on ? "1" : "0", error))
    return false;
  if (on && self->timers != NULL)
    cpu_timers_set_running (self->timers, true);
  pipe_source_note_sampling (&self->pipe, on);
  return true;
}

static bool
ftrace_close (Source *source, GError **error)
{
  Ftrace *self = (Ftrace *) source;

  g_clear_pointer (&self->timers, g_array_unref);
  pipe_source_close (&self->pipe);

  bool is_removed = instance_remove (self->instance, error);
  g_free (self);
  return is_removed;
}

static const SourceClass ftrace_class = {
  .set_sampling = ftrace_set_sampling,
  .get_poll_fds = pipe_source_get_poll_fds,
  .drain = pipe_source_drain,
  .dispatch = pipe_source_dispatch,
  .close = ftrace_close,
};

static Source *
ftrace_open (const SourceOptions *options, GError **error)
{
  if (!pipe_source_check_options (engine_ftrace.name, options, error) || !check_pid_namespace (error))
    return NULL;

  g_autoptr (TracingDir) dir = tracing_dir_open (options->tracing_dir, error);
  if (dir == NULL || !check_tracing_dir (dir, options, error))
    return NULL;

  Ftrace *self = g_new0 (Ftrace, 1);
  pipe_source_init (&self->pipe, &ftrace_class);
  if (set_up (self, dir, options, error))
    return &self->pipe.source;
  ftrace_close (&self->pipe.source, NULL);
  return NULL;
}

static void
ftrace_examine (const SourceOptions *options, GPtrArray *findings)
{
  g_autoptr (TracingDir) dir = pipe_source_examine_dir (options, findings);
  GError *error = NULL;

  if (dir != NULL)
    {
      check_tracing_dir (dir, options, &error);
      pipe_source_add_finding (findings, "instances and timer events", "present and writable", &error);
    }
  check_pid_namespace (&error);
  pipe_source_add_finding (findings, "the host's pid namespace", "yes", &error);

  g_autoptr (GArray) timers = cpu_timers_open (NS_PER_SECOND / DEFAULT_RATE_HZ, &error);

  if (timers == NULL)
    g_prefix_error (&error, "only the scheduler's tick can drive it: ");
  pipe_source_add_finding (findings, "a timer of its own", "any rate works", &error)->is_optional = true;
}

const Engine engine_ftrace = {
  .name = "ftrace",
  .summary = "stack traces on a timer, through trace_pipe",
  .examine = ftrace_examine,
  .open = ftrace_open,
};

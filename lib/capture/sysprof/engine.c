/* The `sysprof` engine: the tracer of that name in Linux 2.6.27 to 2.6.35.
 *
 * The order of the writes here must not change. A write to `sysprof_sample_period` restarts the
 * sampling timers whatever state they are in, and hangs the machine unless the tracer is selected and
 * `tracing_enabled` has gone to 1 since. docs/old-kernels.md has the whole order.
 *
 * Only system calls that Linux 2.6.27 has may be used on the way from here. */
#include <sys/utsname.h>

#include "lib/capture/sysprof/tracer-state.h"
#include "lib/capture/tracefs/pipe-source.h"
#include "lib/os/crash-cleanup.h"

#define TRACER "sysprof"

enum
{
  US_PER_SECOND = 1000000,
  MIN_PERIOD_US = 100,
};

typedef struct
{
  PipeSource pipe;
  TracingDir *dir;
  StateFile *state_file; /* or NULL */
  TracerState *found;    /* the original state; NULL until there is something to restore */
  CrashCleanup *cleanup;
  char *period_us;
} Sysprof;

static bool
is_idle_tracer (const char *name)
{
  return strcmp (name, "nop") == 0 || strcmp (name, "none") == 0;
}

static bool
reads_as (const TracingDir *dir, const char *name, const char *text)
{
  g_autofree char *value = tracing_dir_read (dir, name, NULL);

  return g_strcmp0 (value, text) == 0;
}

static bool
set_enabled (const TracingDir *dir, bool is_enabled, GError **error)
{
  return tracing_dir_write (dir, "tracing_enabled", is_enabled ? "1" : "0", error);
}

/* The only function that writes the period. It checks the tracer first, which another process may have
 * changed. */
static bool
set_period (const TracingDir *dir, const char *period_us, GError **error)
{
  if (reads_as (dir, "sysprof_sample_period", period_us))
    return true;
  if (!reads_as (dir, "current_tracer", TRACER) || !reads_as (dir, "tracing_enabled", "1"))
    return fail (error, STASHPROF_ERROR_BUSY,
                 "someone else has changed the kernel's tracer, so it is not safe to set the sample period "
                 "to %s microseconds",
                 period_us);
  return tracing_dir_write (dir, "sysprof_sample_period", period_us, error) &&
         (reads_as (dir, "sysprof_sample_period", period_us) ||
          fail (error, STASHPROF_ERROR_FAILED, "the kernel did not take the sample period of %s microseconds",
                period_us));
}

/* Our period is set only while sampling is on, so a pause and a stop are the same operation. */
static bool
sysprof_set_sampling (Source *source, bool on, GError **error)
{
  Sysprof *self = (Sysprof *) source;

  if (on == self->pipe.is_sampling)
    return true;
  if (on)
    {
      pipe_source_note_sampling (&self->pipe, set_enabled (self->dir, true, error));
      return self->pipe.is_sampling && set_period (self->dir, self->period_us, error);
    }

  bool has_period = set_period (self->dir, self->found->period_us, error);
  pipe_source_note_sampling (&self->pipe, !set_enabled (self->dir, false, has_period ? error : NULL));
  return has_period && !self->pipe.is_sampling;
}

/* Keeps the first error of several steps that are all tried. */
static GError **
unless_set (GError **error)
{
  return *error == NULL ? error : NULL;
}

/* Works from any point at which a run may have stopped. The pipe is closed. */
static bool
restore (const TracingDir *dir, const TracerState *found, GError **error)
{
  GError *first = NULL;

  if (reads_as (dir, "current_tracer", TRACER))
    {
      if (!reads_as (dir, "sysprof_sample_period", found->period_us) && set_enabled (dir, false, &first) &&
          set_enabled (dir, true, &first))
        set_period (dir, found->period_us, &first);
      if (!reads_as (dir, "tracing_enabled", "0"))
        set_enabled (dir, false, unless_set (&first));
      tracing_dir_write (dir, "current_tracer", found->tracer, unless_set (&first));
    }
  tracing_dir_write (dir, "tracing_enabled", found->enabled, unless_set (&first));
  if (found->tracing_on != NULL)
    tracing_dir_write (dir, "tracing_on", found->tracing_on, unless_set (&first));
  for (size_t i = 0; found->options[i] != NULL; i++)
    tracing_dir_write (dir, tracer_get_options_file (dir), found->options[i], unless_set (&first));

  if (first == NULL)
    return true;
  g_propagate_error (error, first);
  return false;
}

static void
restore_after_kill (gpointer data)
{
  const Sysprof *self = data;

  state_file_unlock (self->state_file, restore (self->dir, self->found, NULL));
}

static bool
sysprof_close (Source *source, GError **error)
{
  Sysprof *self = (Sysprof *) source;
  bool is_stopped = sysprof_set_sampling (source, false, error);

  pipe_source_close (&self->pipe);

  bool is_restored = self->found == NULL || restore (self->dir, self->found, is_stopped ? error : NULL);
  crash_cleanup_dismiss (self->cleanup);
  state_file_unlock (self->state_file, is_restored);
  tracer_state_free (self->found);
  tracing_dir_free (self->dir);
  g_free (self->period_us);
  g_free (self);
  return is_stopped && is_restored;
}

static const SourceClass sysprof_class = {
  .set_sampling = sysprof_set_sampling,
  .get_poll_fds = pipe_source_get_poll_fds,
  .drain = pipe_source_drain,
  .dispatch = pipe_source_dispatch,
  .close = sysprof_close,
};

static bool
fail_for_lack_of_tracer (GError **error)
{
  return fail (error, STASHPROF_ERROR_UNSUPPORTED,
               "this kernel has no sysprof tracer\nOnly Linux 2.6.27 to 2.6.35 have it. Use --engine perf or "
               "--engine ftrace.");
}

/* A kernel with tracefs is too new to have this tracer, and checking would need root and a mount. If one has
 * it anyway, --tracing-dir skips this test. */
static bool
check_kernel (const SourceOptions *options, GError **error)
{
  return options->tracing_dir != NULL || !kernel_has_tracefs () || fail_for_lack_of_tracer (error);
}

static bool
check_tracer (const TracingDir *dir, GError **error)
{
  if (!tracing_dir_has (dir, "sysprof_sample_period"))
    return fail_for_lack_of_tracer (error);
  return tracing_dir_check_writable (dir, "tracing_enabled", error);
}

static bool
check_unused (const TracingDir *dir, const char *tracer, GError **error)
{
  g_autofree char *events = tracing_dir_read (dir, "set_event", NULL);

  if (!is_idle_tracer (tracer))
    return fail (error, STASHPROF_ERROR_BUSY,
                 "someone else is using the kernel's tracer: %s is selected\n"
                 "If that is a leftover, write nop (none on Linux 2.6.27) to %s/current_tracer.",
                 tracer, dir->path);
  if (events != NULL && *events != '\0')
    return fail (error, STASHPROF_ERROR_BUSY,
                 "someone else is using the kernel's tracer: events are enabled\n"
                 "If they are leftovers, empty %s/set_event.",
                 dir->path);
  return true;
}

/* The state to restore after a killed run, or NULL. If the current tracer is neither ours nor the saved one,
 * someone else has taken over and nothing is restored. */
static TracerState *
load_leftovers (const TracingDir *dir, const StateFile *state_file)
{
  g_autoptr (TracerState) left = state_file_load (state_file);

  if (left == NULL ||
      !(reads_as (dir, "current_tracer", TRACER) || reads_as (dir, "current_tracer", left->tracer)))
    return NULL;
  return g_steal_pointer (&left);
}

/* Locks out other runs, and restores the state that a killed run left. */
static bool
take_state_file (Sysprof *self, GError **error)
{
  g_autoptr (GError) problem = NULL;

  self->state_file = state_file_lock (self->dir, &problem);
  if (g_error_matches (problem, STASHPROF_ERROR, STASHPROF_ERROR_BUSY))
    {
      g_propagate_error (error, g_steal_pointer (&problem));
      return false;
    }
  if (self->state_file == NULL)
    {
      pipe_source_add_note (&self->pipe,
                            "The tracer's settings were not saved for recovery after a kill: %s.",
                            problem->message);
      return true;
    }

  g_autoptr (TracerState) left = load_leftovers (self->dir, self->state_file);
  if (left == NULL || restore (self->dir, left, error))
    return true;
  state_file_unlock (g_steal_pointer (&self->state_file), false);
  return false;
}

static bool
select_tracer (const Sysprof *self, GError **error)
{
  const TracingDir *dir = self->dir;

  for (size_t i = 0; sysprof_options[i] != NULL; i++)
    {
      bool is_needed = i < N_OPTIONS_OF_EVERY_KERNEL;

      if (!tracing_dir_write (dir, tracer_get_options_file (dir), sysprof_options[i],
                              is_needed ? error : NULL) &&
          is_needed)
        return false;
    }
  if (self->found->tracing_on != NULL && !tracing_dir_write (dir, "tracing_on", "1", error))
    return false;

  /* Linux 2.6.27 accepts any tracer name, so read it back. */
  if (!tracing_dir_write (dir, "current_tracer", TRACER, error))
    return false;
  if (!reads_as (dir, "current_tracer", TRACER))
    return fail_for_lack_of_tracer (error);
  return set_enabled (dir, false, error);
}

static void
choose_period (Sysprof *self, uint32_t rate_hz)
{
  const uint32_t period_us = MAX ((US_PER_SECOND + rate_hz / 2) / rate_hz, MIN_PERIOD_US);

  self->pipe.event_name = "sysprof timer";
  self->period_us = g_strdup_printf ("%u", period_us);
  pipe_source_set_period (&self->pipe, period_us * (NS_PER_SECOND / US_PER_SECOND));
  if (rate_hz > US_PER_SECOND / MIN_PERIOD_US)
    pipe_source_add_note (&self->pipe, "Sampled at %u Hz, the most that the sysprof tracer can do.",
                          self->pipe.rate_hz);
}

/* That kernel's wrong callers often look plausible, so the samples alone may not reveal the problem. */
static void
warn_of_2_6_27 (Sysprof *self)
{
  struct utsname machine;

  if (strcmp (self->found->tracer, "none") == 0 && uname (&machine) == 0 &&
      strcmp (machine.machine, "x86_64") == 0)
    pipe_source_add_note (&self->pipe,
                          "Linux 2.6.27 on x86-64 gives wrong callers: trust only the self counts.");
}

static bool
set_up (Sysprof *self, GError **error)
{
  if (!take_state_file (self, error))
    return false;

  g_autoptr (TracerState) found = tracer_state_read (self->dir, error);
  if (found == NULL || !check_unused (self->dir, found->tracer, error) ||
      (self->state_file != NULL && !state_file_save (self->state_file, found, error)))
    return false;

  self->found = g_steal_pointer (&found);

  const int kept_fds[] = { self->dir->fd, state_file_get_fd (self->state_file) };
  self->cleanup = crash_cleanup_start (restore_after_kill, self, kept_fds, G_N_ELEMENTS (kept_fds));
  warn_of_2_6_27 (self);
  return select_tracer (self, error) &&
         pipe_source_open (&self->pipe, self->dir, &(TraceOptions){ .is_live = true }, error);
}

static Source *
sysprof_open (const SourceOptions *options, GError **error)
{
  if (!check_kernel (options, error))
    return NULL;

  g_autoptr (TracingDir) dir = tracing_dir_open (options->tracing_dir, error);
  if (dir == NULL || !check_tracer (dir, error) || !pipe_source_check_options (TRACER, options, error))
    return NULL;

  Sysprof *self = g_new0 (Sysprof, 1);
  pipe_source_init (&self->pipe, &sysprof_class);
  self->pipe.source.ignores_pids = true;
  self->pipe.source.has_own_clock = true;
  self->dir = g_steal_pointer (&dir);
  choose_period (self, options->rate_hz);
  if (set_up (self, error))
    return &self->pipe.source;
  sysprof_close (&self->pipe.source, NULL);
  return NULL;
}

/* Checks the tracer's state as a recording would see it, that is, after cleaning up a killed run. */
static void
examine_use (const TracingDir *dir, GPtrArray *findings)
{
  GError *error = NULL;
  StateFile *state_file = state_file_lock (dir, &error);
  g_autoptr (TracerState) left = state_file != NULL ? load_leftovers (dir, state_file) : NULL;

  state_file_unlock (state_file, left == NULL);
  if (!g_error_matches (error, STASHPROF_ERROR, STASHPROF_ERROR_BUSY))
    {
      g_clear_error (&error);

      g_autofree char *tracer =
          left != NULL ? g_strdup (left->tracer) : tracing_dir_read (dir, "current_tracer", &error);
      if (tracer != NULL)
        check_unused (dir, tracer, &error);
    }
  pipe_source_add_finding (findings, "a tracer that is not in use",
                           left != NULL ? "a killed run left it on; the next recording puts it back" : "free",
                           &error);
}

static void
sysprof_examine (const SourceOptions *options, GPtrArray *findings)
{
  GError *error = NULL;

  if (!check_kernel (options, &error))
    {
      pipe_source_add_finding (findings, "the sysprof tracer", NULL, &error);
      return;
    }

  g_autoptr (TracingDir) dir = pipe_source_examine_dir (options, findings);
  if (dir == NULL)
    return;
  check_tracer (dir, &error);
  if (!pipe_source_add_finding (findings, "the sysprof tracer", "present and writable", &error)->is_met)
    return;
  examine_use (dir, findings);
}

const Engine engine_sysprof = {
  .name = TRACER,
  .summary = "the sysprof tracer of Linux 2.6.27 to 2.6.35, through trace_pipe",
  .examine = sysprof_examine,
  .open = sysprof_open,
};

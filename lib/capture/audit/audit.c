/* The feed that compares the samples of CPU time with the CPU time that the kernel counted, and reports
 * what is missing as LOSS_UNACCOUNTED. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/capture/feed.h"
#include "lib/capture/target.h"
#include "lib/os/cpu-time.h"
#include "lib/os/proc-text.h"
#include "lib/os/task-stat.h"
#include "lib/os/thread.h"
#include "lib/util/system.h"

#define POLL_NS (NS_PER_SECOND / 4)

/* A comparison starts afresh after this much CPU time, so that a long run does not hide a late loss. */
#define MAX_WINDOW_NS (60 * NS_PER_SECOND)

typedef struct
{
  Feed feed;
  char *proc_dir; /* NULL if there is nothing to compare */
  int cgroup_fd;  /* or -1 */
  GArray *pids;   /* empty for the whole machine */

  pthread_mutex_t lock; /* guards the next four fields */
  bool is_sampling;
  bool counts_children;
  int64_t last_ns;    /* the kernel's count at the last reading, or -1 */
  int64_t counted_ns; /* total increase of that count while sampling */

  /* Used by the worker thread */
  const KindInfo *clock;
  int64_t period_ns;
  uint64_t n_seen;       /* samples, and reported losses that have been credited */
  uint64_t n_lost;       /* reported since the last reading */
  int64_t polled_ns;     /* time of the reading not yet compared, or INT64_MAX */
  int64_t polled_cpu_ns; /* `counted_ns` at that time */
  int64_t earlier_cpu_ns;
  int64_t due_ns;
  int64_t settled_ns; /* missing time already reported or written off */
  int64_t window_ns;  /* `counted_ns` when `settled_ns` was last updated */
  bool has_reported;
} Audit;

/* A lower bound: a child's CPU time is included only once the child is reaped. */
static int64_t
read_processes (const Audit *self)
{
  int64_t ticks = 0;
  ProcText text;
  TaskStat stat;

  for (guint i = 0; i < self->pids->len; i++)
    if (task_stat_parse (proc_text_read (&text, AT_FDCWD, "%s/%d/stat", self->proc_dir,
                                         g_array_index (self->pids, int32_t, i)),
                         &stat))
      ticks += stat.cpu_ticks - (self->counts_children ? 0 : stat.children_ticks);
  return ticks * system_get_tick_ns ();
}

static void
read_locked (Audit *self)
{
  const int64_t now_ns = self->pids->len > 0    ? read_processes (self)
                         : self->cgroup_fd >= 0 ? cgroup_read_cpu_ns (self->cgroup_fd)
                                                : machine_read_cpu_ns (self->proc_dir);

  if (self->is_sampling && self->last_ns >= 0)
    self->counted_ns += MAX (now_ns - self->last_ns, 0);
  self->last_ns = now_ns;
}

static int64_t
read_counted (Audit *self)
{
  HOLD_LOCK (&self->lock);
  read_locked (self);
  return self->counted_ns;
}

static void
audit_aim (Feed *feed, const FeedAim *aim)
{
  Audit *self = (Audit *) feed;
  const SourceOptions *options = aim->options;

  if (aim->engine == NULL || aim->engine->fills_in_time)
    return;
  if (!aim->engine->ignores_pids)
    g_array_append_vals (self->pids, options->pids, (guint) options->n_pids);
  if (self->pids->len > 0 && aim->proc_dir == NULL && !proc_has_our_pids ())
    return;
  self->proc_dir = g_strdup (aim->proc_dir != NULL ? aim->proc_dir : "/proc");
  self->period_ns = NS_PER_SECOND / options->rate_hz;
  if (options->cgroup != NULL)
    self->cgroup_fd = perf_target_open_cgroup (options->cgroup, NULL);

  /* A process that we attached to may reap children that were never recorded. */
  self->counts_children = options->is_launched;
}

static void
audit_set_sampling (Feed *feed, bool on)
{
  Audit *self = (Audit *) feed;
  HOLD_LOCK (&self->lock);

  if (self->proc_dir == NULL)
    return;
  read_locked (self);
  self->is_sampling = on;

  /* After a pause, a reaped child's time could include time that it ran during the pause. */
  self->counts_children &= on;
}

static void
audit_observe (Feed *feed, const Event *event)
{
  Audit *self = (Audit *) feed;
  int64_t rate_hz;

  if (event->type == EVENT_SAMPLE)
    self->n_seen += event->sample.kind == self->clock;
  else if (event->type == EVENT_LOST && !event->lost.spares_cpu_clock)
    self->n_lost += event->lost.n_samples;
  else if (event->type == EVENT_KIND && self->clock == NULL && kind_is_cpu_clock (event->kind))
    self->clock = event->kind;
  else if (event->type == EVENT_FACT && g_str_equal (event->fact.key, FACT_RATE_HZ) &&
           g_ascii_string_to_signed (event->fact.value, 10, 1, MAX_RATE_HZ, &rate_hz, NULL))
    self->period_ns = NS_PER_SECOND / rate_hz;
}

/* Lost records need not all be samples, so a reported loss is credited only up to the CPU time missing at
 * that point. The count for a list of pids lags, so that limit does not apply to it. */
static void
credit_losses (Audit *self, int64_t counted_ns)
{
  const int64_t n_missing = (counted_ns - self->settled_ns) / self->period_ns - (int64_t) self->n_seen;

  self->n_seen += self->pids->len > 0 ? self->n_lost : MIN (self->n_lost, (uint64_t) MAX (n_missing, 0));
  self->n_lost = 0;
}

static void
compare (Audit *self, int64_t counted_ns, bool is_last, const EventSink *sink)
{
  const int64_t missing_ns = counted_ns - (int64_t) self->n_seen * self->period_ns - self->settled_ns;
  const int64_t window_ns = counted_ns - self->window_ns;
  const bool is_loss =
      is_last && self->has_reported
          ? missing_ns >= self->period_ns
          : cpu_time_is_missing ((double) window_ns, (double) missing_ns, (double) self->period_ns);

  if (is_loss)
    event_emit_loss (sink, LOSS_UNACCOUNTED, CPU_UNKNOWN, TIME_UNKNOWN,
                     (uint64_t) (missing_ns / self->period_ns), (uint64_t) (missing_ns / self->period_ns));
  if (is_loss || window_ns > MAX_WINDOW_NS)
    {
      self->settled_ns += MAX (missing_ns, 0);
      self->window_ns = counted_ns;
      self->has_reported = is_loss;
    }
}

/* An engine may report a loss late, so the samples are compared with the previous reading. */
static int64_t
audit_dispatch (Feed *feed, int64_t until_ns, const EventSink *sink)
{
  Audit *self = (Audit *) feed;

  if (self->proc_dir == NULL || self->clock == NULL)
    return INT64_MAX;
  if (self->polled_ns == INT64_MAX && clock_now_ns () >= self->due_ns)
    {
      self->polled_cpu_ns = read_counted (self);
      self->polled_ns = clock_now_ns ();
      self->due_ns = self->polled_ns + POLL_NS;
    }
  if (self->polled_ns != INT64_MAX && self->polled_ns <= until_ns)
    {
      credit_losses (self, self->polled_cpu_ns);
      compare (self, self->earlier_cpu_ns, false, sink);
      self->earlier_cpu_ns = self->polled_cpu_ns;
      self->polled_ns = INT64_MAX;
    }
  return self->polled_ns;
}

static void
audit_finish (Feed *feed, const EventSink *sink)
{
  Audit *self = (Audit *) feed;

  if (self->proc_dir == NULL || self->clock == NULL)
    return;

  const int64_t counted_ns = read_counted (self);

  credit_losses (self, counted_ns);
  compare (self, counted_ns, true, sink);
}

static void
audit_free (Feed *feed)
{
  Audit *self = (Audit *) feed;

  g_free (self->proc_dir);
  if (self->cgroup_fd >= 0)
    close (self->cgroup_fd);
  g_array_unref (self->pids);
  g_free (self);
}

static bool
audit_open (G_GNUC_UNUSED const FeedSetup *setup, Feed **feed, G_GNUC_UNUSED GError **error)
{
  static const FeedClass class = {
    .aim = audit_aim,
    .set_sampling = audit_set_sampling,
    .observe = audit_observe,
    .dispatch = audit_dispatch,
    .finish = audit_finish,
    .free = audit_free,
  };
  Audit *self = g_new (Audit, 1);

  *self = (Audit){
    .feed.class = &class,
    .cgroup_fd = -1,
    .pids = g_array_new (FALSE, FALSE, sizeof (int32_t)),
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .polled_ns = INT64_MAX,
  };
  *feed = &self->feed;
  return true;
}

const FeedType feed_audit = { .open = audit_open };

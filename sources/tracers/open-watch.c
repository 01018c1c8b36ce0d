#include "sources/tracers/open-watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"

enum
{
  /* To name a failed open takes a reading of the process's maps. That gets a share of the time. */
  CONSTANTS_SHARE = 10,
  CONSTANTS_CREDIT_NS = 500000000,
};

typedef struct
{
  const OpenWatch *watch;
  int cpu;
  PerfRing *ring;
  Worker *worker;
  int32_t tid; /* of the last open that began on this CPU */
  uint64_t path_address;
  int64_t paid_until_ns;
} Watcher;

struct OpenWatch
{
  PerfAttr layout;
  const SyscallFields *fields;
  Sightings *sightings;
  int32_t hidden_pid;
  Waker ready;
  Waker stop;
  GPtrArray *watchers;
};

static void
look_at_failure (Watcher *self, const PerfStamp *stamp)
{
  Sightings *sightings = self->watch->sightings;
  const int64_t start_ns = clock_now_ns ();

  if (stamp->tid != self->tid || self->paid_until_ns > start_ns)
    return;
  sightings_look_at_file (sightings, stamp->pid, stamp->tid, AT_FDCWD);
  sightings_look_at_constant (sightings, stamp->pid, stamp->tid, self->path_address);
  self->paid_until_ns = MAX (self->paid_until_ns, start_ns - CONSTANTS_CREDIT_NS) +
                        (clock_now_ns () - start_ns) * CONSTANTS_SHARE;
}

static void
take_record (const PerfRecord *record, gpointer data)
{
  Watcher *self = data;
  const OpenWatch *watch = self->watch;
  const SyscallFields *fields = watch->fields;
  PerfSample sample;

  if (record->type != PERF_RECORD_SAMPLE || !perf_record_parse_sample (record, &watch->layout, &sample) ||
      sample.stamp.pid <= 0 || sample.stamp.pid == watch->hidden_pid || !syscalls_fit_abi (sample.abi))
    return;

  const PerfStamp *stamp = &sample.stamp;
  const bool is_entry = (uint64_t) tracepoint_read_number (&fields->type, sample.raw) == fields->enter_id;
  const Syscall *call = syscalls_find (
      tracepoint_read_number (is_entry ? &fields->enter_number : &fields->exit_number, sample.raw));
  const int64_t result = is_entry ? 0 : tracepoint_read_number (&fields->result, sample.raw);

  if (call == NULL)
    return;
  if (is_entry && call->path != 0)
    {
      self->tid = stamp->tid;
      self->path_address = (uint64_t) tracepoint_read_number (&fields->arguments[call->path - 1], sample.raw);
    }
  else if (call->role == SYSCALL_OPEN && result < 0)
    look_at_failure (self, stamp);
  else if (call->role == SYSCALL_EXEC && result == 0)
    sightings_look_at_process (watch->sightings, stamp->pid);
  else if (result >= 0)
    sightings_look_at_file (watch->sightings, stamp->pid, stamp->tid,
                            call->role == SYSCALL_OPEN ? (int32_t) result : AT_FDCWD);
}

static void
bind_to_cpu (int cpu)
{
  cpu_set_t *cpus = CPU_ALLOC (cpu + 1);
  const size_t size = CPU_ALLOC_SIZE (cpu + 1);

  if (cpus == NULL)
    return;
  CPU_ZERO_S (size, cpus);
  CPU_SET_S (cpu, size, cpus);
  sched_setaffinity (0, size, cpus);
  CPU_FREE (cpus);
}

static void
run_watcher (gpointer data)
{
  Watcher *self = data;
  struct pollfd fds[] = { { .fd = self->watch->stop.read_fd, .events = POLLIN },
                          { .fd = perf_ring_get_fd (self->ring), .events = POLLIN } };

  if (sched_setscheduler (0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) != 0)
    setpriority (PRIO_PROCESS, (id_t) gettid (), PRIO_MIN);
  bind_to_cpu (self->cpu);
  waker_wake (&self->watch->ready);
  while (fds[0].revents == 0 && (fds[1].revents & ~POLLIN) == 0)
    {
      perf_ring_read (self->ring, take_record, self);
      poll (fds, G_N_ELEMENTS (fds), -1);
    }
}

static void
watcher_free (gpointer data)
{
  worker_join (((Watcher *) data)->worker);
  g_free (data);
}

OpenWatch *
open_watch_new (const TracerSetup *setup,
                const Tracepoint *enter,
                const Tracepoint *leave,
                const SyscallFields *fields,
                Sightings *sightings,
                GError **error)
{
  g_autofree char *opens = syscalls_make_filter (SYSCALL_OPEN);
  g_autofree char *changes = syscalls_make_filter (SYSCALL_OPEN | SYSCALL_EXEC | SYSCALL_CHDIR);
  const PerfProbe entries = { .filter = opens, .lane = PERF_LANE_ALERTS, .flags = PERF_PROBE_ABI };
  const PerfProbe exits = { .filter = changes,
                            .lane = PERF_LANE_ALERTS,
                            .flags = PERF_PROBE_ABI | PERF_PROBE_WAKES_READER };

  if (!tracer_add_probe (setup, enter, entries, error) || !tracer_add_probe (setup, leave, exits, error))
    return NULL;

  OpenWatch *self = g_new0 (OpenWatch, 1);

  self->layout = perf_plan_get_layout (setup->plan, setup->plan->events->len - 1);
  self->fields = fields;
  self->sightings = sightings;
  self->hidden_pid = setup->plan->hides_us ? getpid () : PID_UNKNOWN;
  self->watchers = g_ptr_array_new_with_free_func (watcher_free);
  return self;
}

bool
open_watch_start (OpenWatch *self, const PerfCounters *counters, GError **error)
{
  if (!waker_init (&self->ready, error) || !waker_init (&self->stop, error))
    return false;
  for (guint i = 0; i < perf_counters_get_n_cpus (counters); i++)
    {
      Watcher *watcher = g_new0 (Watcher, 1);

      watcher->watch = self;
      watcher->cpu = perf_counters_get_cpu_number (counters, i);
      watcher->ring = perf_counters_get_ring (counters, i, PERF_LANE_ALERTS);
      g_ptr_array_add (self->watchers, watcher);
      watcher->worker = worker_start ("stashprof-names", run_watcher, watcher, error);
      if (watcher->worker == NULL)
        return false;
      waker_wait (&self->ready, -1);
    }
  return true;
}

void
open_watch_free (OpenWatch *self)
{
  if (self == NULL)
    return;
  if (self->watchers->len > 0)
    waker_wake (&self->stop);
  g_ptr_array_unref (self->watchers);
  waker_clear (&self->ready);
  waker_clear (&self->stop);
  g_free (self);
}

#include "lib/capture/tracers/open-watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/capture/tracers/live-thread.h"
#include "lib/os/thread.h"

#define THREAD_NAME "stashprof-names"

enum
{
  MAX_REGISTER_BYTES = 32 * sizeof (uint64_t),

  /* Checking that a path is in read-only memory means reading /proc/PID/maps. Limit that to 1/10 of the
   * time. */
  CONSTANTS_SHARE = 10,
  CONSTANTS_CREDIT_NS = 500000000,
};

/* The last call on a CPU that had a path, or made a pipe. */
typedef struct
{
  int32_t pid;
  int32_t tid;
  uint64_t path_address;
  bool is_mapping;                       /* the address is that of a file's pages, not of its path */
  bool awaits_path;                      /* the call has ended without a descriptor to look up */
  uint8_t registers[MAX_REGISTER_BYTES]; /* at its exit */
  int64_t halted_ns;                     /* when we preempted the caller with its registers unchanged, or 0 */
} Attempt;

typedef struct
{
  const OpenWatch *watch;
  int cpu;
  PerfRing *ring;
  Worker *worker;
  Attempt attempt;
  long n_old_switches; /* our context switches before the current records were written */
  int64_t next_maps_read_ns;
} Watcher;

struct OpenWatch
{
  PerfAttr layout;
  uint64_t switch_id;
  const SyscallFields *fields;
  FdLookups *lookups;
  int32_t hidden_pid;
  Waker ready;
  Waker stop;
  GPtrArray *watchers;
};

static long
count_own_switches (void)
{
  struct rusage usage = { 0 };

  getrusage (RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A caller that has not run since its call cannot have changed the path. That holds if it is still runnable
 * on the CPU where we preempted it, and we have not been switched out. */
static bool
read_halted_path (const Watcher *self, char path[PATH_MAX])
{
  const Attempt *attempt = &self->attempt;

  if (attempt->halted_ns == 0 || !live_thread_read_text (attempt->tid, attempt->path_address, path, PATH_MAX))
    return false;

  const TaskStat caller = live_thread_read_task (attempt->pid, attempt->tid);

  return caller.state == 'R' && caller.cpu == self->cpu && sched_getcpu () == self->cpu &&
         count_own_switches () == self->n_old_switches + 1;
}

static bool
read_constant_path (Watcher *self, char path[PATH_MAX])
{
  const Attempt *attempt = &self->attempt;
  const int64_t start_ns = clock_now_ns ();

  if (self->next_maps_read_ns > start_ns)
    return false;

  const uint64_t size = live_thread_measure_constant (attempt->tid, attempt->path_address);

  self->next_maps_read_ns = MAX (self->next_maps_read_ns, start_ns - CONSTANTS_CREDIT_NS) +
                            (clock_now_ns () - start_ns) * CONSTANTS_SHARE;
  return live_thread_read_text (attempt->tid, attempt->path_address, path, (size_t) MIN (size, PATH_MAX));
}

/* Without a descriptor, the path has to come from the caller's memory. */
static void
look_at_path (Watcher *self)
{
  Attempt *attempt = &self->attempt;

  if (!attempt->awaits_path)
    return;

  char text[PATH_MAX];
  FdLookup path = { .type = FD_LOOKUP_PATH,
                    .pid = attempt->pid,
                    .tid = attempt->tid,
                    .address = attempt->path_address,
                    .text = text };

  if (attempt->is_mapping)
    path.text = live_thread_read_mapped_file (attempt->tid, attempt->path_address, text) ? text : NULL;
  else if (read_halted_path (self, text))
    path.halted_ns = attempt->halted_ns;
  else if (!read_constant_path (self, text))
    path.text = NULL;
  if (path.text == NULL || path.text[0] != '/')
    fd_lookups_look_at_file (self->watch->lookups, attempt->pid, attempt->tid, AT_FDCWD);
  fd_lookups_add (self->watch->lookups, path);
  *attempt = (Attempt){ 0 };
}

/* If the caller has overwritten the array, we merely look up other descriptors. */
static void
look_at_pipe (const Watcher *self, const PerfStamp *stamp)
{
  int32_t fds[2];

  if (stamp->tid != self->attempt.tid ||
      live_thread_read_memory (stamp->tid, self->attempt.path_address, fds, sizeof fds) != sizeof fds)
    return;
  for (size_t i = 0; i < G_N_ELEMENTS (fds); i++)
    fd_lookups_look_at_file (self->watch->lookups, stamp->pid, stamp->tid, fds[i]);
}

static void
take_switch (Attempt *attempt, const PerfSample *sample)
{
  const size_t size = MIN (cursor_remaining (&sample->registers), MAX_REGISTER_BYTES);
  const bool is_halt = attempt->awaits_path && sample->stamp.tid == attempt->tid &&
                       size > sizeof (uint64_t) &&
                       memcmp (attempt->registers, sample->registers.at, size) == 0;

  attempt->halted_ns = is_halt ? sample->stamp.time_ns : 0;
}

static Attempt
describe_attempt (const Syscall *call, const PerfStamp *stamp, const uint64_t *arguments)
{
  return (Attempt){ stamp->pid, stamp->tid, arguments[call->path],
                    .is_mapping = call->role == SYSCALL_MSYNC };
}

static void
take_entry (Watcher *self, const Syscall *call, const PerfSample *sample)
{
  uint64_t arguments[1 + N_SYSCALL_ARGUMENTS] = { 0 };

  for (int i = 0; i < N_SYSCALL_ARGUMENTS; i++)
    arguments[i + 1] = (uint64_t) tracepoint_read_number (&self->watch->fields->arguments[i], sample->raw);
  self->attempt = describe_attempt (call, &sample->stamp, arguments);
}

/* A call that has slept may end on another CPU, or after another thread's call. On x86-64 its registers still
 * hold its arguments then. */
static void
recover_attempt (Watcher *self, const Syscall *call, const PerfSample *sample)
{
  static const uint8_t indexes[] = { 5, 4, 3, 11 }; /* of di, si, dx and r10 among those that are copied */
  uint64_t registers[12];
  uint64_t arguments[1 + N_SYSCALL_ARGUMENTS] = { 0 };

  if (cursor_remaining (&sample->registers) < sizeof registers)
    return;
  memcpy (registers, sample->registers.at, sizeof registers);
  for (size_t i = 0; i < G_N_ELEMENTS (indexes); i++)
    arguments[i + 1] = registers[indexes[i]];
  self->attempt = describe_attempt (call, &sample->stamp, arguments);
}

static void
take_exit (Watcher *self, const Syscall *call, const PerfSample *sample)
{
  const PerfStamp *stamp = &sample->stamp;
  const int64_t result = tracepoint_read_number (&self->watch->fields->result, sample->raw);
  Attempt *attempt = &self->attempt;

  if (call->path != 0)
    recover_attempt (self, call, sample);
  if (call->role & SYSCALLS_WITH_PATH && (call->role != SYSCALL_OPEN || result < 0))
    {
      attempt->awaits_path = stamp->tid == attempt->tid;
      memcpy (attempt->registers, sample->registers.at,
              MIN (cursor_remaining (&sample->registers), MAX_REGISTER_BYTES));
    }
  else if (call->role == SYSCALL_EXEC && result == 0)
    fd_lookups_look_at_process (self->watch->lookups, stamp->pid);
  else if (call->role == SYSCALL_PIPE && result == 0)
    look_at_pipe (self, stamp);
  else if (result >= 0)
    fd_lookups_look_at_file (self->watch->lookups, stamp->pid, stamp->tid,
                             call->role == SYSCALL_OPEN ? (int32_t) result : AT_FDCWD);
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

  const uint64_t type = (uint64_t) tracepoint_read_number (&fields->type, sample.raw);

  if (type == watch->switch_id)
    {
      take_switch (&self->attempt, &sample);
      return;
    }

  const bool is_entry = type == fields->enter_id;
  const Syscall *call = syscalls_find (
      tracepoint_read_number (is_entry ? &fields->enter_number : &fields->exit_number, sample.raw));

  self->attempt.halted_ns = 0;
  look_at_path (self);
  if (call != NULL && !is_entry)
    take_exit (self, call, &sample);
  else if (call != NULL && call->path != 0)
    take_entry (self, call, &sample);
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

/* Once started, the thread allocates only to grow the queue of lookups. An allocation can block on another
 * thread while the program runs on and closes its files. */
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
      const long n_switches = count_own_switches ();

      perf_ring_read (self->ring, take_record, self);
      look_at_path (self);
      self->n_old_switches = n_switches;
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
                const TracingDir *dir,
                const Tracepoint *enter,
                const Tracepoint *leave,
                const SyscallFields *fields,
                FdLookups *lookups,
                GError **error)
{
  g_autofree char *opens = syscalls_make_filter (SYSCALLS_WITH_PATH | SYSCALL_PIPE);
  g_autofree char *changes =
      syscalls_make_filter (SYSCALLS_WITH_PATH | SYSCALL_PIPE | SYSCALL_EXEC | SYSCALL_CHDIR);
  const PerfProbeFlags flags = PERF_PROBE_ABI | PERF_PROBE_REGISTERS;
  const PerfProbe entries = { .filter = opens, .lane = PERF_LANE_ALERTS, .flags = flags };
  const PerfProbe exits = { .filter = changes,
                            .lane = PERF_LANE_ALERTS,
                            .flags = flags | PERF_PROBE_WAKES_READER };
  const PerfProbe halts = { .filter = "next_comm == \"" THREAD_NAME "\"",
                            .lane = PERF_LANE_ALERTS,
                            .flags = flags };
  g_autoptr (Tracepoint) change = tracepoint_load (dir, "sched:sched_switch", error);

  if (change == NULL || !tracer_add_probe (setup, enter, entries, error) ||
      !tracer_add_probe (setup, leave, exits, error) || !tracer_add_probe (setup, change, halts, error))
    return NULL;

  OpenWatch *self = g_new0 (OpenWatch, 1);

  self->layout = perf_plan_get_layout (setup->plan, setup->plan->events->len - 1);
  self->switch_id = change->id;
  self->fields = fields;
  self->lookups = lookups;
  self->hidden_pid = setup->plan->hidden_pid;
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
      watcher->cpu = perf_counters_get_cpu (counters, i)->number;
      watcher->ring = perf_counters_get_cpu (counters, i)->rings[PERF_LANE_ALERTS];
      g_ptr_array_add (self->watchers, watcher);
      watcher->worker = worker_start (THREAD_NAME, run_watcher, watcher, error);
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

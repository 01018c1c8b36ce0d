#include "lib/capture/perf-events/counters.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/capture/fd-array.h"
#include "lib/capture/perf-events/kernel.h"
#include "lib/capture/target.h"

enum
{
  RING_MS = 500,      /* a ring is the largest power of two that holds no more than this */
  TIGHT_MS = 50,      /* with less, a busy machine may not drain it in time */
  CHAIN_BYTES = 1024, /* of a sample without its stack bytes, generously */
  MIN_RING_BYTES = 128 << 10,
  MAX_RING_BYTES = 32 << 20,
  MAX_BYTES_OF_ALL_RINGS = 512 << 20,
  RINGS_SHARE_OF_MEMORY = 16,
  MAX_ATTACH_ROUNDS = 8,
  EVERY_TASK = -1,
  PARANOIA_FOR_CPUS = 0,
};

typedef struct
{
  int fd;
  const PerfPlannedEvent *event;
} Descriptor;

/* What read() gives, with the formats that a plan asks for. */
typedef struct
{
  uint64_t value;
  uint64_t enabled_ns;
  uint64_t n_lost;
} Reading;

typedef struct
{
  int number;
  PerfRing *rings[PERF_N_LANES];
  GArray *descriptors;
  uint64_t enabled_ns; /* of the first descriptor, when it was last read */
} Cpu;

struct PerfCounters
{
  const PerfPlan *plan;
  PerfCountersListener listener;
  GPtrArray *cpus;
  size_t ring_size;
  bool follows_tasks;
  int cgroup_fd;
  GArray *late_threads;
  bool is_tracking;
  bool is_sampling;
  uint64_t n_lost_by_closed;
};

static void note (const PerfCounters *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

static void
note (const PerfCounters *self, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);

  g_autofree char *text = g_strdup_vprintf (format, arguments);

  va_end (arguments);
  self->listener.noted (text, self->listener.data);
}

static Reading
cpu_read_descriptor (const Cpu *cpu, guint index)
{
  Reading reading = { 0 };

  return read (g_array_index (cpu->descriptors, Descriptor, index).fd, &reading, sizeof reading) > 0
             ? reading
             : (Reading){ 0 };
}

static uint64_t
cpu_count_lost (const Cpu *cpu)
{
  uint64_t n_lost = 0;

  for (guint i = 0; i < cpu->descriptors->len; i++)
    {
      const PerfLane lane = g_array_index (cpu->descriptors, Descriptor, i).event->probe.lane;

      if (lane == PERF_LANE_MAIN || lane == PERF_LANE_EVENTS)
        n_lost += cpu_read_descriptor (cpu, i).n_lost;
    }
  return n_lost;
}

static void
cpu_free (gpointer data)
{
  Cpu *cpu = data;

  g_array_unref (cpu->descriptors);
  for (PerfLane lane = 0; lane < PERF_N_LANES; lane++)
    perf_ring_free (cpu->rings[lane]);
  g_free (cpu);
}

/* Rings */

/* Returns 0 or an errno, as do the other functions here that give an int. */
static int
add_cpu (PerfCounters *self, int number)
{
  const struct perf_event_attr *model = &perf_plan_get_event (self->plan, PERF_TRACKER)->attr;
  Cpu *cpu = g_new (Cpu, 1);

  *cpu = (Cpu){ .number = number, .descriptors = fd_array_new (sizeof (Descriptor)) };
  for (PerfLane lane = 0; lane < PERF_N_LANES; lane++)
    {
      if (!perf_plan_uses_lane (self->plan, lane))
        continue;
      cpu->rings[lane] =
          perf_ring_new (model, number, lane == PERF_LANE_ALERTS ? MIN_RING_BYTES : self->ring_size);
      if (cpu->rings[lane] == NULL)
        {
          const int errnum = errno;

          cpu_free (cpu);
          return errnum;
        }
    }
  g_ptr_array_add (self->cpus, cpu);
  return 0;
}

static uint64_t
get_bytes_per_second (const PerfPlan *plan)
{
  return (uint64_t) (plan->stack_bytes + CHAIN_BYTES) * plan->rate_hz * plan->n_samplers;
}

static size_t
choose_ring_size (const PerfPlan *plan, size_t n_cpus)
{
  const uint64_t memory = (uint64_t) sysconf (_SC_PHYS_PAGES) * (uint64_t) sysconf (_SC_PAGESIZE);
  const bool may_flood =
      plan->events->len > 1 + plan->n_samplers || perf_plan_uses_lane (plan, PERF_LANE_EVENTS);
  const uint64_t wanted = may_flood ? MAX_RING_BYTES : get_bytes_per_second (plan) * RING_MS / 1000;
  const size_t n_lanes =
      1 + perf_plan_uses_lane (plan, PERF_LANE_STACKS) + perf_plan_uses_lane (plan, PERF_LANE_EVENTS);
  const uint64_t budget = MIN (memory / RINGS_SHARE_OF_MEMORY, MAX_BYTES_OF_ALL_RINGS);
  const uint64_t most = MIN (MAX (wanted, 1 << 20), budget / MAX (n_cpus * n_lanes, 1));
  size_t size = MAX_RING_BYTES;

  while (size > MIN_RING_BYTES && size > most)
    size /= 2;
  return size;
}

static char *
describe_locked_memory (void)
{
  struct rlimit limit = { 0 };

  getrlimit (RLIMIT_MEMLOCK, &limit);
  return g_strdup_printf ("the limit on locked memory (ulimit -l is %" PRIu64 " KiB, and "
                          "kernel.perf_event_mlock_kb adds %" PRId64 " for each CPU)",
                          (uint64_t) limit.rlim_cur >> 10, perf_kernel_get_setting ("mlock_kb", 0));
}

/* The budget is shared by all of the user's programs, so only trying tells what is left of it. */
static bool
open_rings (PerfCounters *self, GError **error)
{
  g_autoptr (GArray) numbers = perf_kernel_list_cpus ();
  g_autofree char *limit = NULL;

  self->ring_size = choose_ring_size (self->plan, numbers->len);
  while (self->cpus->len < numbers->len)
    {
      const int errnum = add_cpu (self, g_array_index (numbers, int, self->cpus->len));

      if (errnum == 0)
        continue;
      if (errnum != EPERM && errnum != ENOMEM)
        return perf_kernel_explain (error, errnum, "with perf", PARANOIA_FOR_CPUS);

      g_free (limit);
      limit = errnum == EPERM ? describe_locked_memory () : g_strdup ("a lack of memory");
      if (self->ring_size == MIN_RING_BYTES)
        return fail (error,
                     errnum == EPERM && geteuid () != 0 ? STASHPROF_ERROR_PERMISSION : STASHPROF_ERROR_FAILED,
                     "cannot record with perf: %s leaves no room for a buffer of %d KiB for each CPU.\n"
                     "End your other profilers, raise the limit, or run it with sudo.",
                     limit, MIN_RING_BYTES >> 10);
      g_ptr_array_set_size (self->cpus, 0);
      self->ring_size /= 2;
    }

  if (limit != NULL && self->ring_size < get_bytes_per_second (self->plan) * TIGHT_MS / 1000)
    note (
        self,
        "Each CPU's buffer is only %zu KiB, because of %s. If samples are lost, raise the limit, or lower -F "
        "or --stack-size.",
        self->ring_size >> 10, limit);
  return true;
}

/* Descriptors */

static bool
pauses (const PerfPlannedEvent *event)
{
  return !event->attr.task && !event->attr.context_switch;
}

static int
open_event (PerfCounters *self, Cpu *cpu, uint32_t event, int tid)
{
  /* The tracker of a cgroup sees every process: one that joins the group has made its maps outside. */
  const PerfPlannedEvent *planned = perf_plan_get_event (self->plan, event);
  const bool is_in_cgroup =
      self->cgroup_fd >= 0 && event != PERF_TRACKER && !(planned->probe.flags & PERF_PROBE_EVERY_TASK);
  const Descriptor descriptor = {
    .fd = perf_kernel_open (&planned->attr, is_in_cgroup ? self->cgroup_fd : tid, cpu->number,
                            is_in_cgroup ? PERF_FLAG_PID_CGROUP : 0),
    .event = planned,
  };
  uint64_t id = 0;

  if (descriptor.fd < 0)
    return errno;
  g_array_append_val (cpu->descriptors, descriptor);
  if (ioctl (descriptor.fd, PERF_EVENT_IOC_SET_OUTPUT, perf_ring_get_fd (cpu->rings[planned->probe.lane])) !=
          0 ||
      (planned->probe.filter != NULL &&
       ioctl (descriptor.fd, PERF_EVENT_IOC_SET_FILTER, planned->probe.filter) != 0) ||
      ioctl (descriptor.fd, PERF_EVENT_IOC_ID, &id) != 0)
    return errno;
  self->listener.opened (event, id, self->listener.data);
  if ((pauses (planned) ? self->is_sampling : self->is_tracking) &&
      ioctl (descriptor.fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
    return errno;
  return 0;
}

static int
open_events (PerfCounters *self, Cpu *cpu, int tid)
{
  int errnum = 0;

  for (uint32_t event = 0; errnum == 0 && event < self->plan->events->len; event++)
    {
      const bool is_for_all = perf_plan_get_event (self->plan, event)->probe.flags & PERF_PROBE_EVERY_TASK;

      if (!self->follows_tasks || is_for_all == (tid == EVERY_TASK))
        errnum = open_event (self, cpu, event, tid);
    }
  return errnum;
}

/* An offline CPU is no error, and keeps no descriptor. */
static int
attach_cpu (PerfCounters *self, Cpu *cpu)
{
  const int errnum = open_events (self, cpu, EVERY_TASK);

  cpu->enabled_ns = 0;
  if (errnum != 0)
    g_array_set_size (cpu->descriptors, 0);
  return errnum == ENODEV ? 0 : errnum;
}

static bool
attach_cpus (PerfCounters *self, const char *cgroup, GError **error)
{
  g_autofree char *target =
      cgroup != NULL ? g_strconcat ("the cgroup ", cgroup, NULL) : g_strdup ("the whole system");

  if (cgroup != NULL)
    {
      self->cgroup_fd = perf_target_open_cgroup (cgroup, error);
      if (self->cgroup_fd < 0)
        return false;
    }
  for (guint i = 0; i < self->cpus->len; i++)
    {
      const int errnum = attach_cpu (self, g_ptr_array_index (self->cpus, i));

      if (cgroup != NULL && errnum == ENOENT)
        return fail (error, STASHPROF_ERROR_UNSUPPORTED,
                     "cannot record %s: its hierarchy lacks the perf_event controller.\n"
                     "With cgroup v2, enabling any controller in the root's cgroup.subtree_control adds it.",
                     target);
      if (errnum != 0)
        return perf_kernel_explain (error, errnum, target, PARANOIA_FOR_CPUS);
    }
  return true;
}

/* A thread's events can wait on a CPU that is offline. */
static int
attach_thread (PerfCounters *self, int tid)
{
  int errnum = 0;

  for (guint i = 0; (errnum == 0 || errnum == ENODEV) && i < self->cpus->len; i++)
    errnum = open_events (self, g_ptr_array_index (self->cpus, i), tid);
  return errnum == ENODEV ? 0 : errnum;
}

static bool
explain_process (GError **error, int errnum, int pid)
{
  g_autofree char *target = g_strdup_printf ("pid %d", pid);

  if (errnum == ESRCH)
    return fail (error, STASHPROF_ERROR_FAILED, "cannot record %s: there is no such process", target);
  if (errnum == EACCES && geteuid () != 0)
    return fail (error, STASHPROF_ERROR_PERMISSION,
                 "cannot record %s: it is another user's, or privileged.\nRun it with sudo.", target);
  return perf_kernel_explain (error, errnum, target, INT_MAX);
}

/* A thread that we have yet to reach may start another, so look until there is no new one. */
static bool
attach_process (PerfCounters *self, int pid, GHashTable *seen, GError **error)
{
  bool is_alive = g_hash_table_contains (seen, GINT_TO_POINTER (pid));
  bool found_new = true;

  for (int round = 0; found_new && round < MAX_ATTACH_ROUNDS; round++)
    {
      g_autoptr (GArray) tids = perf_target_list_threads (pid);

      /* /proc may be missing, or hide the process. */
      g_array_append_val (tids, pid);
      found_new = false;
      for (guint i = 0; i < tids->len; i++)
        {
          const int tid = g_array_index (tids, int, i);

          if (!g_hash_table_add (seen, GINT_TO_POINTER (tid)))
            continue;

          const int errnum = attach_thread (self, tid);

          if (errnum != 0 && errnum != ESRCH)
            return explain_process (error, errnum, pid);
          if (round > 0)
            g_array_append_val (self->late_threads, tid);
          is_alive |= errnum == 0;
          found_new = true;
        }
    }
  return is_alive || explain_process (error, ESRCH, pid);
}

PerfCounters *
perf_counters_new (const PerfPlan *plan,
                   const SourceOptions *options,
                   PerfCountersListener listener,
                   GError **error)
{
  g_autoptr (PerfCounters) self = g_new0 (PerfCounters, 1);
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  self->plan = plan;
  self->listener = listener;
  self->cpus = g_ptr_array_new_with_free_func (cpu_free);
  self->follows_tasks = options->n_pids > 0;
  self->is_tracking = self->follows_tasks;
  self->cgroup_fd = -1;
  self->late_threads = g_array_new (FALSE, FALSE, sizeof (int));

  if (!open_rings (self, error) || !attach_cpus (self, options->cgroup, error))
    return NULL;
  for (size_t i = 0; i < options->n_pids; i++)
    if (!attach_process (self, options->pids[i], seen, error))
      return NULL;
  return g_steal_pointer (&self);
}

void
perf_counters_free (PerfCounters *self)
{
  if (self == NULL)
    return;
  g_ptr_array_unref (self->cpus);
  if (self->cgroup_fd >= 0)
    close (self->cgroup_fd);
  g_array_unref (self->late_threads);
  g_free (self);
}

static bool
switch_events (PerfCounters *self, bool trackers, bool on, GError **error)
{
  for (guint i = 0; i < self->cpus->len; i++)
    {
      const GArray *descriptors = ((Cpu *) g_ptr_array_index (self->cpus, i))->descriptors;

      for (guint j = 0; j < descriptors->len; j++)
        {
          const Descriptor *descriptor = &g_array_index (descriptors, Descriptor, j);

          if (pauses (descriptor->event) != trackers &&
              ioctl (descriptor->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
            return fail_errno (error, "cannot %s sampling", on ? "start" : "stop");
        }
    }
  return true;
}

bool
perf_counters_set_sampling (PerfCounters *self, bool on, GError **error)
{
  if (on && !self->is_tracking && !switch_events (self, true, true, error))
    return false;
  self->is_tracking |= on;
  self->is_sampling = on;
  return switch_events (self, false, on, error);
}

void
perf_counters_get_poll_fds (const PerfCounters *self, GArray *fds)
{
  for (guint i = 0; i < self->cpus->len; i++)
    for (PerfLane lane = 0; lane < PERF_LANE_ALERTS; lane++)
      {
        const PerfRing *ring = perf_counters_get_ring (self, i, lane);

        if (ring != NULL)
          g_array_append_vals (fds, &(struct pollfd){ .fd = perf_ring_get_fd (ring), .events = POLLIN }, 1);
      }
}

guint
perf_counters_get_n_cpus (const PerfCounters *self)
{
  return self->cpus->len;
}

int
perf_counters_get_cpu_number (const PerfCounters *self, guint index)
{
  return ((const Cpu *) g_ptr_array_index (self->cpus, index))->number;
}

PerfRing *
perf_counters_get_ring (const PerfCounters *self, guint index, PerfLane lane)
{
  return ((const Cpu *) g_ptr_array_index (self->cpus, index))->rings[lane];
}

/* CPUs that come and go */

static bool
has_cpu (const PerfCounters *self, int number)
{
  for (guint i = 0; i < self->cpus->len; i++)
    if (((Cpu *) g_ptr_array_index (self->cpus, i))->number == number)
      return true;
  return false;
}

static void
add_plugged_cpus (PerfCounters *self)
{
  g_autoptr (GArray) numbers = perf_kernel_list_cpus ();

  for (guint i = 0; i < numbers->len; i++)
    {
      const int number = g_array_index (numbers, int, i);

      /* The descendants of a task cannot be given events afterwards. */
      if (!has_cpu (self, number) && (self->follows_tasks || add_cpu (self, number) != 0))
        note (self, "CPU %d was plugged in during the recording, and was not sampled.", number);
    }
}

/* The kernel detaches a CPU's events for good when it goes offline, and their clocks then stand still. */
static bool
cpu_is_attached (Cpu *cpu)
{
  const uint64_t before_ns = cpu->enabled_ns;

  if (cpu->descriptors->len == 0)
    return false;
  cpu->enabled_ns = cpu_read_descriptor (cpu, 0).enabled_ns;
  return cpu->enabled_ns > before_ns;
}

void
perf_counters_follow_cpus (PerfCounters *self)
{
  if (!self->is_tracking)
    return;
  add_plugged_cpus (self);
  for (guint i = 0; !self->follows_tasks && i < self->cpus->len; i++)
    {
      Cpu *cpu = g_ptr_array_index (self->cpus, i);

      if (cpu_is_attached (cpu))
        continue;
      self->n_lost_by_closed += cpu_count_lost (cpu);
      g_array_set_size (cpu->descriptors, 0);

      const int errnum = attach_cpu (self, cpu);

      if (errnum != 0)
        note (self, "CPU %d came online and could not be sampled: %s.", cpu->number, g_strerror (errnum));
      else if (cpu->descriptors->len > 0)
        note (self, "CPU %d came online during the recording; its first moments were not sampled.",
              cpu->number);
    }
}

uint64_t
perf_counters_count_lost (const PerfCounters *self)
{
  uint64_t n_lost = self->n_lost_by_closed;

  for (guint i = 0; i < self->cpus->len; i++)
    n_lost += cpu_count_lost (g_ptr_array_index (self->cpus, i));
  return n_lost;
}

uint64_t
perf_counters_count_events (const PerfCounters *self, uint32_t event)
{
  uint64_t count = 0;

  for (guint i = 0; i < self->cpus->len; i++)
    {
      const Cpu *cpu = g_ptr_array_index (self->cpus, i);

      for (guint j = 0; j < cpu->descriptors->len; j++)
        if (g_array_index (cpu->descriptors, Descriptor, j).event == perf_plan_get_event (self->plan, event))
          count += cpu_read_descriptor (cpu, j).value;
    }
  return count;
}

const GArray *
perf_counters_get_late_threads (const PerfCounters *self)
{
  return self->late_threads;
}

size_t
perf_counters_get_ring_size (const PerfCounters *self)
{
  return self->ring_size;
}

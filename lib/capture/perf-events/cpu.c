#include "lib/capture/perf-events/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "lib/capture/fd-array.h"
#include "lib/capture/perf-events/kernel.h"
#include "lib/formats/perf/event-names.h"

typedef struct
{
  int fd;
  const PerfPlannedEvent *event;
  bool is_of_task;
} Descriptor;

/* The result of read() with the plan's read_format. */
typedef struct
{
  uint64_t value;
  uint64_t enabled_ns;
  uint64_t n_lost;
} Reading;

/* The timers of the eBPF programs write no stack copy to the main lane. */
static size_t
size_lane (const PerfPlan *plan, PerfLane lane, size_t ring_size)
{
  if (lane == PERF_LANE_MAIN && perf_plan_has_only_timers (plan))
    return MAX (ring_size / 4, PERF_MIN_RING_BYTES);
  return ring_size;
}

PerfCpu *
perf_cpu_new (const PerfPlan *plan, int number, size_t ring_size)
{
  const struct perf_event_attr *model = &perf_plan_get_event (plan, PERF_TRACKER)->attr;
  PerfCpu *self = g_new (PerfCpu, 1);

  *self = (PerfCpu){ .plan = plan, .number = number, .descriptors = fd_array_new (sizeof (Descriptor)) };
  for (PerfLane lane = 0; lane < PERF_N_LANES; lane++)
    {
      if (!perf_plan_uses_lane (plan, lane))
        continue;
      self->rings[lane] = perf_ring_new (model, number, size_lane (plan, lane, ring_size));
      if (self->rings[lane] == NULL)
        {
          const int errnum = errno;

          perf_cpu_free (self);
          errno = errnum;
          return NULL;
        }
    }
  return self;
}

void
perf_cpu_free (PerfCpu *self)
{
  g_array_unref (self->descriptors);
  for (PerfLane lane = 0; lane < PERF_N_LANES; lane++)
    perf_ring_free (self->rings[lane]);
  g_free (self);
}

static const Descriptor *
get_descriptor (const PerfCpu *self, guint index)
{
  return &g_array_index (self->descriptors, Descriptor, index);
}

static bool
connect_program (const PerfCpu *self, uint32_t index, int fd)
{
  const PerfPlannedEvent *event = perf_plan_get_event (self->plan, index);

  if (perf_planned_event_is_output (event))
    return kernel_programs_connect_output (self->plan->programs, event->probe.role, self->number, fd);
  if (event->probe.program != NULL)
    return kernel_programs_connect_probe (self->plan->programs, event->probe.program, fd);
  return !event->is_timer || kernel_programs_connect_timer (self->plan->programs, index, self->number, fd);
}

bool
perf_cpu_open_event (PerfCpu *self, uint32_t index, int pid, unsigned long flags, uint64_t *id)
{
  const PerfPlannedEvent *event = perf_plan_get_event (self->plan, index);
  const int fd = perf_kernel_open (&event->attr, pid, self->number, flags);

  if (fd < 0)
    return false;
  g_array_append_vals (self->descriptors,
                       &(Descriptor){ fd, event, pid > 0 && !(flags & PERF_FLAG_PID_CGROUP) }, 1);
  return ioctl (fd, PERF_EVENT_IOC_SET_OUTPUT, perf_ring_get_fd (self->rings[event->probe.lane])) == 0 &&
         (event->probe.filter == NULL || ioctl (fd, PERF_EVENT_IOC_SET_FILTER, event->probe.filter) == 0) &&
         ioctl (fd, PERF_EVENT_IOC_ID, id) == 0 &&
         (connect_program (self, index, fd) ||
          (perf_kernel_raise_file_limit () && connect_program (self, index, fd)));
}

bool
perf_cpu_enable_last (const PerfCpu *self)
{
  return ioctl (get_descriptor (self, self->descriptors->len - 1)->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

void
perf_cpu_detach (PerfCpu *self)
{
  const uint64_t n_lost = perf_cpu_count_lost (self);

  for (guint i = self->descriptors->len; i > 0; i--)
    if (!get_descriptor (self, i - 1)->is_of_task)
      g_array_remove_index (self->descriptors, i - 1);
  self->n_lost_by_closed += n_lost - MIN (n_lost, perf_cpu_count_lost (self));
  self->enabled_ns = 0;
}

bool
perf_cpu_switch_events (const PerfCpu *self, bool trackers, bool on)
{
  for (guint i = 0; i < self->descriptors->len; i++)
    if (perf_planned_event_pauses (get_descriptor (self, i)->event) != trackers &&
        ioctl (get_descriptor (self, i)->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
      return false;
  return true;
}

/* Inherited events follow the setting of their original. */
void
perf_cpu_signal_samples (const PerfCpu *self, int signal_number)
{
  const struct f_owner_ex owner = { F_OWNER_TID, gettid () };

  for (guint i = 0; i < self->descriptors->len; i++)
    {
      const PerfPlannedEvent *event = get_descriptor (self, i)->event;
      const int fd = get_descriptor (self, i)->fd;

      if (event->is_timer || !perf_is_clock (event->attr.type, event->attr.config))
        continue;

      /* Without a signal of our choice, the kernel would send SIGIO. */
      const bool on = signal_number != 0 && fcntl (fd, F_SETOWN_EX, &owner) == 0 &&
                      fcntl (fd, F_SETSIG, signal_number) == 0;

      fcntl (fd, F_SETFL, on ? O_ASYNC : 0);
    }
}

static Reading
read_descriptor (const PerfCpu *self, guint index)
{
  Reading reading = { 0 };

  return read (get_descriptor (self, index)->fd, &reading, sizeof reading) > 0 ? reading : (Reading){ 0 };
}

/* The kernel detaches a CPU's events for good when it goes offline, and their enabled time stops
 * advancing. */
bool
perf_cpu_is_attached (PerfCpu *self)
{
  const uint64_t before_ns = self->enabled_ns;

  for (guint i = 0; i < self->descriptors->len; i++)
    if (!get_descriptor (self, i)->is_of_task && !perf_planned_event_pauses (get_descriptor (self, i)->event))
      {
        self->enabled_ns = read_descriptor (self, i).enabled_ns;
        return self->enabled_ns > before_ns;
      }
  return false;
}

uint64_t
perf_cpu_count_lost (const PerfCpu *self)
{
  uint64_t n_lost = self->n_lost_by_closed;

  for (guint i = 0; i < self->descriptors->len; i++)
    {
      const PerfPlannedEvent *event = get_descriptor (self, i)->event;

      /* A timer writes no samples itself. What it counts are the ticks that it skipped, of any task. */
      if (!event->is_timer && (event->probe.lane == PERF_LANE_MAIN || event->probe.lane == PERF_LANE_EVENTS))
        n_lost += read_descriptor (self, i).n_lost;
    }
  return n_lost;
}

uint64_t
perf_cpu_count_events (const PerfCpu *self, const PerfPlannedEvent *event)
{
  uint64_t count = 0;

  for (guint i = 0; i < self->descriptors->len; i++)
    if (get_descriptor (self, i)->event == event)
      count += read_descriptor (self, i).value;
  return count;
}

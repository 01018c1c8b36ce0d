#include "lib/capture/ftrace/cpu-timers.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/capture/perf-events/kernel.h"

struct CpuTimers
{
  int64_t period_ns;
  GArray *fds;
};

CpuTimers *
cpu_timers_new (int64_t period_ns)
{
  CpuTimers *self = g_new0 (CpuTimers, 1);

  self->period_ns = period_ns;
  self->fds = g_array_new (FALSE, FALSE, sizeof (int));
  return self;
}

void
cpu_timers_free (CpuTimers *self)
{
  if (self == NULL)
    return;
  for (guint i = 0; i < self->fds->len; i++)
    close (g_array_index (self->fds, int, i));
  g_array_unref (self->fds);
  g_free (self);
}

static bool
add_counter (CpuTimers *self, int cpu, GError **error)
{
  /* The timer fires whatever is excluded; excluding all spares the kernel the sample. */
  struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .size = sizeof attributes,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = (uint64_t) self->period_ns,
    .disabled = 1,
    .exclude_user = 1,
    .exclude_kernel = 1,
    .exclude_hv = 1,
  };
  int fd = perf_kernel_open (&attributes, -1, cpu, 0);

  if (fd >= 0)
    g_array_append_val (self->fds, fd);
  return fd >= 0 || errno == ENODEV || fail_errno (error, "perf_event_open failed");
}

bool
cpu_timers_add_all_cpus (CpuTimers *self, GError **error)
{
  g_autoptr (GArray) cpus = perf_kernel_list_cpus ();

  for (guint i = 0; i < cpus->len; i++)
    if (!add_counter (self, g_array_index (cpus, int, i), error))
      return false;
  return true;
}

void
cpu_timers_set_running (const CpuTimers *self, bool is_running)
{
  for (guint i = 0; i < self->fds->len; i++)
    ioctl (g_array_index (self->fds, int, i), is_running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

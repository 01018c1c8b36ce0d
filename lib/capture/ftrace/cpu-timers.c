#include "lib/capture/ftrace/cpu-timers.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "lib/capture/fd-array.h"
#include "lib/capture/perf-events/kernel.h"

GArray *
cpu_timers_open (int64_t period_ns, GError **error)
{
  /* The timer fires regardless of the exclude flags; setting them all saves the kernel from taking a
   * sample. */
  const struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .size = sizeof attributes,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = (uint64_t) period_ns,
    .disabled = 1,
    .exclude_user = 1,
    .exclude_kernel = 1,
    .exclude_hv = 1,
  };
  g_autoptr (GArray) cpus = perf_kernel_list_cpus ();
  g_autoptr (GArray) timers = fd_array_new (sizeof (int));

  for (guint i = 0; i < cpus->len; i++)
    {
      const int fd = perf_kernel_open (&attributes, -1, g_array_index (cpus, int, i), 0);

      if (fd >= 0)
        g_array_append_val (timers, fd);
      else if (errno != ENODEV)
        {
          fail_errno (error, "perf_event_open failed");
          return NULL;
        }
    }
  return g_steal_pointer (&timers);
}

void
cpu_timers_set_running (const GArray *timers, bool is_running)
{
  for (guint i = 0; i < timers->len; i++)
    ioctl (g_array_index (timers, int, i), is_running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

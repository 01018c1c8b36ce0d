#include "sources/text/metronome.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sources/perf/kernel.h"

struct Metronome
{
  int64_t period_ns;
  GArray *fds;
};

Metronome *
metronome_new (int64_t period_ns)
{
  Metronome *self = g_new0 (Metronome, 1);

  self->period_ns = period_ns;
  self->fds = g_array_new (FALSE, FALSE, sizeof (int));
  return self;
}

void
metronome_free (Metronome *self)
{
  if (self == NULL)
    return;
  for (guint i = 0; i < self->fds->len; i++)
    close (g_array_index (self->fds, int, i));
  g_array_unref (self->fds);
  g_free (self);
}

static bool
add_counter (Metronome *self, int cpu, GError **error)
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
metronome_add_all_cpus (Metronome *self, GError **error)
{
  g_autoptr (GArray) cpus = perf_kernel_list_cpus ();

  for (guint i = 0; i < cpus->len; i++)
    if (!add_counter (self, g_array_index (cpus, int, i), error))
      return false;
  return true;
}

void
metronome_set_running (const Metronome *self, bool is_running)
{
  for (guint i = 0; i < self->fds->len; i++)
    ioctl (g_array_index (self->fds, int, i), is_running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

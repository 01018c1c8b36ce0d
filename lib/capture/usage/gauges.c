#include "lib/capture/usage/gauges.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "lib/capture/target.h"
#include "lib/os/children.h"
#include "lib/os/cpu-time.h"
#include "lib/os/proc-text.h"
#include "lib/os/task-stat.h"
#include "lib/util/id-map.h"
#include "lib/util/system.h"

#define BYTES_PER_MIB 1048576.0

enum
{
  MAX_PROCESSES = 4096,
  MAX_FREQUENCY_CPUS = 4, /* some kernels wake a CPU to measure it */
};

struct Gauges
{
  char *proc_dir;
  int root_fd;
  int cgroup_fd; /* or -1 */
  GArray *pids;
  long n_cpus;
  bool has_our_pids;
};

Gauges *
gauges_new (const char *root, const SourceOptions *options)
{
  Gauges *self = g_new (Gauges, 1);

  *self = (Gauges){
    .proc_dir = g_build_filename (root, "proc", NULL),
    .root_fd = open (root, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
    .cgroup_fd = options->cgroup != NULL ? perf_target_open_cgroup (options->cgroup, NULL) : -1,
    .pids = g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (int32_t)), options->pids,
                                 (guint) options->n_pids),
    .n_cpus = MAX (sysconf (_SC_NPROCESSORS_ONLN), 1),
    .has_our_pids = proc_has_our_pids (),
  };
  return self;
}

void
gauges_free (Gauges *self)
{
  if (self == NULL)
    return;
  if (self->root_fd >= 0)
    close (self->root_fd);
  if (self->cgroup_fd >= 0)
    close (self->cgroup_fd);
  g_array_unref (self->pids);
  g_free (self->proc_dir);
  g_free (self);
}

static double
to_seconds (int64_t count_ns)
{
  return count_ns >= 0 ? (double) count_ns / NS_PER_SECOND : NAN;
}

static double
read_machine_memory (const Gauges *self, ProcText *text)
{
  const char *lines = proc_text_read (text, self->root_fd, "proc/meminfo");
  double available_kib = proc_text_find_number (lines, "MemAvailable:");

  /* Before Linux 3.14 */
  if (isnan (available_kib))
    available_kib = proc_text_find_number (lines, "MemFree:") + proc_text_find_number (lines, "Buffers:") +
                    proc_text_find_number (lines, "Cached:");
  return (proc_text_find_number (lines, "MemTotal:") - available_kib) / 1024;
}

static double
read_frequency (const Gauges *self, ProcText *text)
{
  const long n_asked = MIN (self->n_cpus, MAX_FREQUENCY_CPUS);
  double sum_khz = 0;
  int n_known = 0;

  for (long i = 0; i < n_asked; i++)
    {
      const double khz = proc_text_find_number (
          proc_text_read (text, self->root_fd, "sys/devices/system/cpu/cpu%ld/cpufreq/scaling_cur_freq",
                          i * self->n_cpus / n_asked),
          "");

      sum_khz += khz > 0 ? khz : 0;
      n_known += khz > 0;
    }
  return n_known > 0 ? sum_khz / n_known / 1000 : NAN;
}

/* A reaped process's time is added to its parent's, so the sum keeps rising. */
static void
read_processes (const Gauges *self, ProcText *text, double values[N_GAUGES])
{
  g_autoptr (GArray) pids = g_array_copy (self->pids);
  g_auto (IdMap) seen = { 0 };
  int64_t ticks = 0;
  double n_pages = 0;

  for (guint i = 0; i < pids->len && i < MAX_PROCESSES; i++)
    {
      const int32_t pid = g_array_index (pids, int32_t, i);
      TaskStat stat;

      if (id_map_lookup (&seen, (uint64_t) pid) != ID_NONE ||
          !task_stat_parse (proc_text_read (text, self->root_fd, "proc/%d/stat", pid), &stat))
        continue;
      id_map_insert (&seen, (uint64_t) pid, 0);
      ticks += stat.cpu_ticks;
      n_pages += (double) stat.n_resident_pages;
      process_list_children (self->proc_dir, pid, stat.n_threads > 1, pids);
    }
  if (seen.n_used == 0 || pids->len > MAX_PROCESSES)
    return;
  values[GAUGE_TARGET_CPU] = to_seconds (ticks * system_get_tick_ns ());
  values[GAUGE_TARGET_MEMORY] = n_pages * (double) system_get_page_bytes () / BYTES_PER_MIB;
}

static void
read_cgroup (const Gauges *self, ProcText *text, double values[N_GAUGES])
{
  values[GAUGE_TARGET_CPU] = to_seconds (cgroup_read_cpu_ns (self->cgroup_fd));
  values[GAUGE_TARGET_MEMORY] =
      proc_text_find_number (proc_text_read (text, self->cgroup_fd, "memory.current"), "") / BYTES_PER_MIB;
}

void
gauges_read (const Gauges *self, double values[N_GAUGES])
{
  ProcText text;

  values[GAUGE_TARGET_CPU] = NAN;
  values[GAUGE_TARGET_MEMORY] = NAN;
  if (self->cgroup_fd >= 0)
    read_cgroup (self, &text, values);
  else if (self->has_our_pids)
    read_processes (self, &text, values);
  values[GAUGE_MACHINE_CPU] = to_seconds (machine_read_cpu_ns (self->proc_dir)) / (double) self->n_cpus;
  values[GAUGE_MACHINE_MEMORY] = read_machine_memory (self, &text);
  values[GAUGE_FREQUENCY] = read_frequency (self, &text);
}

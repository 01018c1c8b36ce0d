#include "sources/gauges.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/id-map.h"
#include "proc/proc-text.h"
#include "proc/task-stat.h"
#include "sources/perf/target.h"

#define BYTES_PER_MIB 1048576.0

enum
{
  MAX_PROCESSES = 4096,
  MAX_PARENT_THREADS = 64, /* of one process, in whose lists children are sought */
  MAX_FREQUENCY_CPUS = 4,  /* some kernels wake a CPU to measure it */
};

/* Columns of the first line of /proc/stat. */
enum
{
  MACHINE_IDLE = 3,
  MACHINE_IOWAIT = 4,
  MACHINE_STEAL = 7,
};

struct Gauges
{
  char *root;
  int root_fd;
  int cgroup_fd; /* or -1 */
  GArray *pids;
  long n_cpus;
};

Gauges *
gauges_new (const char *root, const SourceOptions *options)
{
  Gauges *self = g_new (Gauges, 1);

  *self = (Gauges){
    .root = g_strdup (root),
    .root_fd = open (root, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
    .cgroup_fd = options->cgroup != NULL ? perf_target_open_cgroup (options->cgroup, NULL) : -1,
    .pids = g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (int32_t)), options->pids,
                                 (guint) options->n_pids),
    .n_cpus = MAX (sysconf (_SC_NPROCESSORS_ONLN), 1),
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
  g_free (self->root);
  g_free (self);
}

/* NAN, and no step, where no number follows. */
static double
take_number (const char **cursor)
{
  char *end;
  const double number = g_ascii_strtod (*cursor, &end);
  const bool is_number = end != *cursor;

  *cursor = end;
  return is_number ? number : NAN;
}

/* The number after `key` at the start of a line, or NAN. */
static double
find_number (const char *text, const char *key)
{
  for (const char *at = strstr (text, key); at != NULL; at = strstr (at + 1, key))
    if (at == text || at[-1] == '\n')
      return take_number (&(const char *){ at + strlen (key) });
  return NAN;
}

static double
ticks_to_seconds (double ticks)
{
  return ticks / (double) sysconf (_SC_CLK_TCK);
}

static double
read_machine_cpu (const Gauges *self, ProcText *text)
{
  const char *cursor = proc_text_read (text, self->root_fd, "proc/stat");
  double busy_ticks = 0;

  if (!g_str_has_prefix (cursor, "cpu "))
    return NAN;
  cursor += strlen ("cpu ");
  for (int column = 0; column < MACHINE_STEAL; column++)
    {
      const double ticks = take_number (&cursor);

      busy_ticks += column != MACHINE_IDLE && column != MACHINE_IOWAIT ? ticks : 0;
    }
  return ticks_to_seconds (busy_ticks) / (double) self->n_cpus;
}

static double
read_machine_memory (const Gauges *self, ProcText *text)
{
  const char *lines = proc_text_read (text, self->root_fd, "proc/meminfo");
  double available_kib = find_number (lines, "MemAvailable:");

  /* Before Linux 3.14 */
  if (isnan (available_kib))
    available_kib =
        find_number (lines, "MemFree:") + find_number (lines, "Buffers:") + find_number (lines, "Cached:");
  return (find_number (lines, "MemTotal:") - available_kib) / 1024;
}

static double
read_frequency (const Gauges *self, ProcText *text)
{
  const long n_asked = MIN (self->n_cpus, MAX_FREQUENCY_CPUS);
  double sum_khz = 0;
  int n_known = 0;

  for (long i = 0; i < n_asked; i++)
    {
      const double khz = find_number (
          proc_text_read (text, self->root_fd, "sys/devices/system/cpu/cpu%ld/cpufreq/scaling_cur_freq",
                          i * self->n_cpus / n_asked),
          "");

      sum_khz += khz > 0 ? khz : 0;
      n_known += khz > 0;
    }
  return n_known > 0 ? sum_khz / n_known / 1000 : NAN;
}

/* A kernel before 3.5, or without CONFIG_PROC_CHILDREN, lists none. */
static void
add_thread_children (const Gauges *self, ProcText *text, int32_t pid, int32_t tid, GArray *pids)
{
  const char *cursor = proc_text_read (text, self->root_fd, "proc/%d/task/%d/children", pid, tid);

  /* Each ends in a space, unless the buffer has cut it. */
  for (double child = take_number (&cursor); child > 0 && child <= INT32_MAX && *cursor == ' ';
       child = take_number (&cursor))
    g_array_append_vals (pids, &(int32_t){ (int32_t) child }, 1);
}

static void
add_children (const Gauges *self, ProcText *text, int32_t pid, bool has_threads, GArray *pids)
{
  g_autofree char *path = g_strdup_printf ("%s/proc/%d/task", self->root, pid);
  g_autoptr (GDir) tasks = has_threads ? g_dir_open (path, 0, NULL) : NULL;
  const char *tid;

  if (tasks == NULL)
    add_thread_children (self, text, pid, pid, pids);
  for (int i = 0; tasks != NULL && i < MAX_PARENT_THREADS && (tid = g_dir_read_name (tasks)) != NULL; i++)
    add_thread_children (self, text, pid, (int32_t) g_ascii_strtoll (tid, NULL, 10), pids);
}

/* A process that ends hands its time to its parent, so the sum goes on rising. */
static void
read_processes (const Gauges *self, ProcText *text, double values[N_GAUGES])
{
  g_autoptr (GArray) pids = g_array_copy (self->pids);
  g_auto (IdMap) seen = { 0 };
  double ticks = 0;
  double n_pages = 0;

  for (guint i = 0; i < pids->len && i < MAX_PROCESSES; i++)
    {
      const int32_t pid = g_array_index (pids, int32_t, i);
      TaskStat stat;

      if (id_map_lookup (&seen, (uint64_t) pid) != ID_NONE ||
          !task_stat_parse (proc_text_read (text, self->root_fd, "proc/%d/stat", pid), &stat))
        continue;
      id_map_insert (&seen, (uint64_t) pid, 0);
      ticks += (double) stat.cpu_ticks;
      n_pages += (double) stat.n_resident_pages;
      add_children (self, text, pid, stat.n_threads > 1, pids);
    }
  if (seen.n_used == 0 || pids->len > MAX_PROCESSES)
    return;
  values[GAUGE_TARGET_CPU] = ticks_to_seconds (ticks);
  values[GAUGE_TARGET_MEMORY] = n_pages * (double) sysconf (_SC_PAGESIZE) / BYTES_PER_MIB;
}

static void
read_cgroup (const Gauges *self, ProcText *text, double values[N_GAUGES])
{
  values[GAUGE_TARGET_CPU] =
      find_number (proc_text_read (text, self->cgroup_fd, "cpu.stat"), "usage_usec") / 1e6;
  values[GAUGE_TARGET_MEMORY] =
      find_number (proc_text_read (text, self->cgroup_fd, "memory.current"), "") / BYTES_PER_MIB;
}

void
gauges_read (const Gauges *self, double values[N_GAUGES])
{
  ProcText text;

  values[GAUGE_TARGET_CPU] = NAN;
  values[GAUGE_TARGET_MEMORY] = NAN;
  if (self->cgroup_fd >= 0)
    read_cgroup (self, &text, values);
  else
    read_processes (self, &text, values);
  values[GAUGE_MACHINE_CPU] = read_machine_cpu (self, &text);
  values[GAUGE_MACHINE_MEMORY] = read_machine_memory (self, &text);
  values[GAUGE_FREQUENCY] = read_frequency (self, &text);
}

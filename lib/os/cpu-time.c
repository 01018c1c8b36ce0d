#include "lib/os/cpu-time.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "lib/event.h"
#include "lib/os/proc-text.h"
#include "lib/util/system.h"

#define TOLERANCE 0.05
#define LONGEST_TICK_NS 1e7

/* Columns of the first line of /proc/stat. */
enum
{
  MACHINE_IDLE = 3,
  MACHINE_IOWAIT = 4,
  MACHINE_STEAL = 7,
};

int64_t
process_read_cpu_ns (int32_t pid)
{
  struct timespec time;
  clockid_t clock;

  if (clock_getcpuclockid (pid, &clock) != 0 || clock_gettime (clock, &time) != 0)
    return -1;
  return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int64_t
to_count (double ns)
{
  return ns >= 0 && ns < (double) INT64_MAX ? (int64_t) ns : -1;
}

int64_t
machine_read_cpu_ns (const char *proc_dir)
{
  ProcText text;
  const char *cursor = proc_text_read (&text, AT_FDCWD, "%s/stat", proc_dir);
  double busy_ticks = 0;

  if (!g_str_has_prefix (cursor, "cpu "))
    return -1;
  cursor += strlen ("cpu ");
  for (int column = 0; column < MACHINE_STEAL; column++)
    {
      const double ticks = proc_text_take_number (&cursor);

      busy_ticks += column != MACHINE_IDLE && column != MACHINE_IOWAIT ? ticks : 0;
    }
  return to_count (busy_ticks * (double) system_get_tick_ns ());
}

int64_t
cgroup_read_cpu_ns (int cgroup_fd)
{
  ProcText text;

  return to_count (proc_text_find_number (proc_text_read (&text, cgroup_fd, "cpu.stat"), "usage_usec") *
                   1000);
}

bool
cpu_time_is_missing (double counted_ns, double missing_ns, double period_ns)
{
  const double step_ns = MAX (LONGEST_TICK_NS, period_ns);

  return counted_ns > 0 &&
         missing_ns > TOLERANCE * counted_ns + 2 * sqrt (counted_ns * step_ns) + 3 * step_ns;
}

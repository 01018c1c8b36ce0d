/* With inherit_stat, the kernel writes a task's count of each inherited event when the task exits: here one
 * clock for each CPU. It writes them all from one CPU, and a ring is not safe against writers on other CPUs.
 * So they have rings of their own, where a collision cannot damage samples.
 *
 * At a context switch between two tasks with the same inherited events, the kernel swaps the events, and
 * then swaps the counts back by their position in each task's list. A child's list has the pinned events
 * first, by CPU, and the first task's list is in the order of opening. So these are pinned and opened first.
 */
#include "lib/capture/perf/thread-times.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "lib/capture/fd-array.h"
#include "lib/capture/perf-events/kernel.h"
#include "lib/capture/perf-events/ring.h"
#include "lib/capture/target.h"

enum
{
  MAX_COUNTERS = 256, /* unless one thread needs more */
  RING_BYTES = 64 << 10,
};

typedef struct
{
  int fd;
  guint ring;
} Counter;

struct PerfThreadTimes
{
  PerfAttr layout;
  GPtrArray *rings; /* for each of `cpus` */
  GArray *cpus;
  GArray *counters;
};

/* One pass over one ring. */
typedef struct
{
  const PerfThreadTimes *times;
  PerfQueue *records;
  int cpu;
} Pass;

static bool
watch_thread (PerfThreadTimes *self, const struct perf_event_attr *tracker, int tid)
{
  const struct perf_event_attr clock = {
    .size = sizeof clock,
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_TASK_CLOCK,
    .sample_type = tracker->sample_type,
    .inherit = 1,
    .inherit_stat = 1,
    .pinned = 1,
    .exclude_kernel = 1, /* a clock counts kernel time regardless */
    .exclude_hv = 1,
    .sample_id_all = 1,
    .use_clockid = tracker->use_clockid,
    .clockid = tracker->clockid,
  };

  for (guint i = 0; i < self->cpus->len; i++)
    {
      const Counter counter = { perf_kernel_open (&clock, tid, g_array_index (self->cpus, int, i), 0), i };

      if (counter.fd >= 0)
        g_array_append_val (self->counters, counter);
      else if (errno != ESRCH && errno != ENODEV)
        return false;
    }
  return true;
}

static bool
watch_processes (PerfThreadTimes *self,
                 const struct perf_event_attr *tracker,
                 const int32_t *pids,
                 size_t n_pids)
{
  g_autoptr (GHashTable) tids = g_hash_table_new (NULL, NULL);
  GHashTableIter iter;
  gpointer tid;

  /* All are listed first: a thread that started meanwhile could be counted twice. */
  for (size_t i = 0; i < n_pids; i++)
    {
      g_autoptr (GArray) threads = perf_target_list_threads (pids[i]);

      for (guint j = 0; j < threads->len && g_hash_table_size (tids) * self->cpus->len < MAX_COUNTERS; j++)
        g_hash_table_add (tids, GINT_TO_POINTER (g_array_index (threads, int, j)));
    }
  for (g_hash_table_iter_init (&iter, tids); g_hash_table_iter_next (&iter, &tid, NULL);)
    if (!watch_thread (self, tracker, GPOINTER_TO_INT (tid)))
      return false;
  return true;
}

PerfThreadTimes *
perf_thread_times_new (const PerfPlan *plan, const int32_t *pids, size_t n_pids)
{
  PerfThreadTimes *self = g_new (PerfThreadTimes, 1);

  *self = (PerfThreadTimes){
    .layout = perf_plan_get_layout (plan, PERF_TRACKER),
    .rings = g_ptr_array_new_with_free_func ((GDestroyNotify) perf_ring_free),
    .cpus = perf_kernel_list_cpus (),
    .counters = fd_array_new (sizeof (Counter)),
  };
  if (!watch_processes (self, &perf_plan_get_event (plan, PERF_TRACKER)->attr, pids, n_pids))
    g_clear_pointer (&self, perf_thread_times_free);
  return self;
}

bool
perf_thread_times_open_rings (PerfThreadTimes *self, const PerfPlan *plan)
{
  const struct perf_event_attr *tracker = &perf_plan_get_event (plan, PERF_TRACKER)->attr;

  for (guint i = 0; i < self->cpus->len; i++)
    {
      PerfRing *ring = perf_ring_new (tracker, g_array_index (self->cpus, int, i), RING_BYTES);

      if (ring == NULL)
        return false;
      g_ptr_array_add (self->rings, ring);
    }
  for (guint i = 0; i < self->counters->len; i++)
    {
      const Counter *counter = &g_array_index (self->counters, Counter, i);

      if (ioctl (counter->fd, PERF_EVENT_IOC_SET_OUTPUT,
                 perf_ring_get_fd (g_ptr_array_index (self->rings, counter->ring))) != 0)
        return false;
    }
  return true;
}

void
perf_thread_times_free (PerfThreadTimes *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->counters);
  g_ptr_array_unref (self->rings);
  g_array_unref (self->cpus);
  g_free (self);
}

bool
perf_thread_times_parse (const PerfThreadTimes *self, const PerfRecord *record, PerfThreadTime *report)
{
  Cursor body = record->body;

  if (record->type != PERF_RECORD_READ)
    return false;
  report->pid = (int32_t) cursor_u32 (&body);
  report->tid = (int32_t) cursor_u32 (&body);
  report->cpu_ns = (int64_t) cursor_u64 (&body);
  report->cpu = record->misc;
  report->time_ns = perf_record_get_stamp (record, &self->layout).time_ns;
  return true;
}

/* The record's CPU field is the CPU that wrote it, so store the CPU that it describes in `misc`. */
static void
queue_report (const PerfRecord *record, gpointer data)
{
  const Pass *pass = data;
  PerfRecord copy = *record;
  PerfThreadTime report;

  copy.misc = (uint16_t) pass->cpu;
  if (perf_thread_times_parse (pass->times, &copy, &report) && report.cpu_ns > 0)
    perf_queue_push (pass->records, &copy, report.time_ns);
}

void
perf_thread_times_collect (PerfThreadTimes *self, PerfQueue *records)
{
  for (guint i = 0; i < self->rings->len; i++)
    perf_ring_read (g_ptr_array_index (self->rings, i), queue_report,
                    &(Pass){ self, records, g_array_index (self->cpus, int, i) });
}

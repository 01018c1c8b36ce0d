#include "lib/capture/perf/doorbell.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/capture/perf-events/kernel.h"
#include "lib/util/system.h"

/* Between two checks after it has rung. Its rings are small and soon full, and a full ring costs the command
 * no wake-ups. */
#define BUSY_CHECK_NS (NS_PER_SECOND / 2)

struct PerfDoorbell
{
  GArray *fds;      /* of struct pollfd */
  GPtrArray *rings; /* of struct perf_event_mmap_page, each followed by one page that is never read */
  int64_t next_check_ns;
  bool is_silent;
};

static void
close_poll_fd (gpointer data)
{
  close (((struct pollfd *) data)->fd);
}

static void
unmap_ring (gpointer ring)
{
  munmap (ring, 2 * system_get_page_bytes ());
}

static bool
add_cpu (PerfDoorbell *self, const struct perf_event_attr *attr, int32_t pid, int cpu)
{
  const struct pollfd event = { .fd = perf_kernel_open (attr, pid, cpu, 0), .events = POLLIN };

  if (event.fd < 0)
    return false;
  g_array_append_val (self->fds, event);

  void *ring = mmap (NULL, 2 * system_get_page_bytes (), PROT_READ | PROT_WRITE, MAP_SHARED, event.fd, 0);

  if (ring != MAP_FAILED)
    g_ptr_array_add (self->rings, ring);
  return ring != MAP_FAILED;
}

PerfDoorbell *
perf_doorbell_new (const PerfPlan *plan, int32_t pid)
{
  g_autoptr (GArray) cpus = perf_kernel_list_cpus ();
  struct perf_event_attr attr = perf_plan_get_event (plan, PERF_TRACKER)->attr;
  PerfDoorbell *self = g_new0 (PerfDoorbell, 1);

  self->fds = g_array_new (FALSE, FALSE, sizeof (struct pollfd));
  g_array_set_clear_func (self->fds, close_poll_fd);
  self->rings = g_ptr_array_new_with_free_func (unmap_ring);
  attr.disabled = attr.ksymbol = 0;
  attr.watermark = attr.wakeup_watermark = 1;
  for (guint i = 0; i < cpus->len; i++)
    if (!add_cpu (self, &attr, pid, g_array_index (cpus, int, i)))
      {
        perf_doorbell_free (self);
        return NULL;
      }
  return self;
}

void
perf_doorbell_free (PerfDoorbell *self)
{
  if (self == NULL)
    return;
  g_ptr_array_unref (self->rings);
  g_array_unref (self->fds);
  g_free (self);
}

bool
perf_doorbell_check_silence (PerfDoorbell *self, int64_t now_ns)
{
  if (now_ns < self->next_check_ns)
    return false;

  /* This also finds the hang-up with which a privileged exec removes the events. */
  self->is_silent = poll ((struct pollfd *) self->fds->data, self->fds->len, 0) == 0;
  for (guint i = 0; i < self->rings->len; i++)
    {
      struct perf_event_mmap_page *ring = g_ptr_array_index (self->rings, i);
      const uint64_t head = __atomic_load_n (&ring->data_head, __ATOMIC_ACQUIRE);

      self->is_silent &= head == ring->data_tail;
      __atomic_store_n (&ring->data_tail, head, __ATOMIC_RELEASE);
    }
  if (!self->is_silent)
    self->next_check_ns = now_ns + BUSY_CHECK_NS;
  return self->is_silent;
}

void
perf_doorbell_get_poll_fds (const PerfDoorbell *self, GArray *fds)
{
  if (self->is_silent)
    g_array_append_vals (fds, self->fds->data, self->fds->len);
}

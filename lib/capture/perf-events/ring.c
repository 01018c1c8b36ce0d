#include "lib/capture/perf-events/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/capture/perf-events/kernel.h"
#include "lib/util/system.h"

struct PerfRing
{
  int fd;
  struct perf_event_mmap_page *control; /* a page, which the records follow */
  size_t size;
  uint8_t *joined; /* for a record that wraps */
};

PerfRing *
perf_ring_new_for_mapping (void *memory, size_t size)
{
  PerfRing *self = g_new (PerfRing, 1);

  *self = (PerfRing){ .fd = -1, .size = size };
  self->control = memory;
  self->joined = g_malloc (PERF_MAX_RECORD_BYTES);
  return self;
}

PerfRing *
perf_ring_new (const struct perf_event_attr *model, int cpu, size_t size)
{
  /* The ring belongs to an event on ourselves that is never enabled, so that it outlives any thread
   * that is profiled and any time that its CPU is offline. */
  const struct perf_event_attr owner = {
    .size = sizeof owner,
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .disabled = 1,
    .exclude_kernel = 1,
    .exclude_hv = 1,
    .watermark = 1,
    .wakeup_watermark = size / 4,
    .use_clockid = model->use_clockid,
    .clockid = model->clockid,
  };
  const size_t page_size = system_get_page_bytes ();
  const int fd = perf_kernel_open (&owner, getpid (), cpu, 0);

  if (fd < 0)
    return NULL;

  void *memory = mmap (NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

  if (memory == MAP_FAILED)
    {
      const int errnum = errno;

      close (fd);
      errno = errnum;
      return NULL;
    }

  PerfRing *self = perf_ring_new_for_mapping (memory, size);

  self->fd = fd;
  return self;
}

size_t
perf_ring_get_size (const PerfRing *self)
{
  return self->size;
}

void
perf_ring_free (PerfRing *self)
{
  if (self == NULL)
    return;
  munmap (self->control, system_get_page_bytes () + self->size);
  if (self->fd >= 0)
    close (self->fd);
  g_free (self->joined);
  g_free (self);
}

int
perf_ring_get_fd (const PerfRing *self)
{
  return self->fd;
}

void
perf_ring_read (PerfRing *self, PerfRecordFunc func, gpointer data)
{
  const uint8_t *ring = (const uint8_t *) self->control + system_get_page_bytes ();
  const uint64_t head = __atomic_load_n (&self->control->data_head, __ATOMIC_ACQUIRE);

  /* Positions are longs, which wrap on 32-bit machines. A header is aligned, so it never crosses the end. */
  for (size_t tail = self->control->data_tail; tail != (size_t) head;)
    {
      const size_t at = tail & (self->size - 1);
      const uint8_t *bytes = ring + at;
      Cursor header = cursor_init (bytes, PERF_HEADER_BYTES, G_BYTE_ORDER);
      PerfRecord record;
      const size_t size = perf_record_read_header (&header, &record);

      if (size < PERF_HEADER_BYTES || size > (size_t) head - tail)
        break;
      if (size > self->size - at)
        {
          memcpy (self->joined, bytes, self->size - at);
          memcpy (self->joined + (self->size - at), ring, size - (self->size - at));
          bytes = self->joined;
        }
      record.body = cursor_init (bytes + PERF_HEADER_BYTES, size - PERF_HEADER_BYTES, G_BYTE_ORDER);
      func (&record, data);
      tail += size;

      /* Release the space at once, in case this thread is preempted. */
      __atomic_store_n (&self->control->data_tail, tail, __ATOMIC_RELEASE);
    }
  __atomic_store_n (&self->control->data_tail, head, __ATOMIC_RELEASE);
}

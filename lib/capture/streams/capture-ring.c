#include "lib/capture/streams/capture-ring.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/capture/streams/shared-file.h"
#include "lib/formats/syscap/stream.h"
#include "lib/util/system.h"

enum
{
  BODY_BYTES = 2 << 20,
  NEARLY_FULL_BYTES = BODY_BYTES - (16 << 10),
  TYPE_OF_LAST_FRAME = 255,
};

/* At the start of the first page. The body is the other pages. */
typedef struct
{
  _Atomic uint32_t head; /* where we read, as an offset in the body */
  _Atomic uint32_t tail; /* where the program writes */
  uint32_t body_offset;
  uint32_t body_size;
} RingHeader;

struct CaptureRing
{
  Producer *producer;
  uint32_t number;
  int fd;
  RingHeader *header;
  uint32_t head;
  SyscapStream *stream;
  bool has_ended;
  bool was_full;
};

static void
take_frame (const SyscapFrame *frame, gpointer data)
{
  CaptureRing *self = data;
  SyscapFrame numbered = *frame;

  numbered.ring = self->number;
  if (frame->type == TYPE_OF_LAST_FRAME)
    self->has_ended = true;
  else
    producer_queue_frame (&numbered, self->producer);
}

CaptureRing *
capture_ring_new (Producer *producer, uint32_t number, int *their_fd)
{
  const size_t page_size = system_get_page_bytes ();
  const int fd = shared_file_new ("sysprof-ring", page_size + BODY_BYTES);
  CaptureRing *self;

  if (fd < 0)
    return NULL;
  self = g_new (CaptureRing, 1);
  *self = (CaptureRing){
    .producer = producer,
    .number = number,
    .fd = fd,
    .header = mmap (NULL, page_size + BODY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
    .stream = syscap_stream_new_headless (take_frame, self),
  };
  *their_fd = self->header != MAP_FAILED ? shared_file_reopen (fd) : -1;
  if (*their_fd < 0)
    {
      capture_ring_free (self);
      return NULL;
    }

  self->header->body_offset = (uint32_t) page_size;
  self->header->body_size = BODY_BYTES;
  fcntl (fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL);

  /* The lock is held while any duplicate or mapping of `*their_fd` exists. */
  flock (*their_fd, LOCK_SH | LOCK_NB);
  return self;
}

void
capture_ring_free (CaptureRing *self)
{
  if (self->header != MAP_FAILED)
    munmap (self->header, system_get_page_bytes () + BODY_BYTES);
  close (self->fd);
  syscap_stream_free (self->stream);
  g_free (self);
}

/* The stream copies the bytes before parsing, so concurrent writes cannot confuse it. */
static bool
read_up_to (CaptureRing *self, uint32_t tail, GError **error)
{
  const uint8_t *body = (const uint8_t *) self->header + system_get_page_bytes ();

  if (tail >= BODY_BYTES)
    return fail (error, STASHPROF_ERROR_DAMAGED, "its write position lies outside the ring");
  while (self->head != tail)
    {
      const uint32_t size =
          MIN ((tail > self->head ? tail : BODY_BYTES) - self->head, SYSCAP_MAX_FRAME_BYTES);

      if (!syscap_stream_feed (self->stream, body + self->head, size, error))
        return false;
      self->head = (self->head + size) % BODY_BYTES;
      self->header->head = self->head;
    }
  return syscap_stream_check_end (self->stream, error);
}

bool
capture_ring_drain (CaptureRing *self)
{
  const uint32_t tail = self->header->tail;
  const bool is_full = (tail - self->head) % BODY_BYTES >= NEARLY_FULL_BYTES;
  g_autoptr (GError) error = NULL;

  if (!read_up_to (self, tail, &error))
    {
      producer_queue_end (error, self->producer);
      return false;
    }
  if (is_full && !self->was_full)
    producer_queue_note (self->producer, "was full, so some of what the thread wrote is missing.");
  self->was_full |= is_full;
  return !self->has_ended;
}

bool
capture_ring_is_abandoned (const CaptureRing *self)
{
  return flock (self->fd, LOCK_EX | LOCK_NB) == 0;
}

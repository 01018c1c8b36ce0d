#include "lib/capture/streams/control-socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/capture/streams/capture-ring.h"
#include "lib/os/thread.h"

#define SWEEP_INTERVAL_NS NS_PER_SECOND

static const char request[] = "CreatRing"; /* sent with its NUL */

enum
{
  MAX_RINGS = 512,
  REQUESTS_PER_DRAIN = 64,
};

struct ControlSocket
{
  Producer *producer;
  int fd;
  size_t n_matched; /* bytes of the current request received so far */
  GPtrArray *rings;
  uint32_t n_made;
  int64_t next_sweep_ns;
  bool has_refused;
};

ControlSocket *
control_socket_new (Producer *producer, int *their_fd)
{
  ControlSocket *self;
  int fds[2];

  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
    return NULL;
  self = g_new (ControlSocket, 1);
  *self = (ControlSocket){ .producer = producer,
                           .fd = fds[0],
                           .rings = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_ring_free) };
  *their_fd = fds[1];
  return self;
}

static void
hang_up (ControlSocket *self)
{
  if (self->fd < 0)
    return;
  /* close() is not enough: our child may hold a duplicate until its exec. */
  shutdown (self->fd, SHUT_RDWR);
  close (self->fd);
  self->fd = -1;
}

void
control_socket_free (ControlSocket *self)
{
  if (self == NULL)
    return;
  hang_up (self);
  g_ptr_array_unref (self->rings);
  g_free (self);
}

int
control_socket_get_fd (const ControlSocket *self)
{
  return self->fd;
}

static void
drain_rings (ControlSocket *self, bool sweeps)
{
  for (guint i = self->rings->len; i > 0; i--)
    {
      CaptureRing *ring = self->rings->pdata[i - 1];
      const bool is_abandoned = sweeps && capture_ring_is_abandoned (ring);

      if (!capture_ring_drain (ring) || is_abandoned)
        g_ptr_array_remove_index_fast (self->rings, i - 1);
    }
}

/* Sends one byte, with `ring_fd` attached unless it is -1. */
static bool
send_answer (const ControlSocket *self, int ring_fd)
{
  union
  {
    struct cmsghdr header;
    char bytes[CMSG_SPACE (sizeof ring_fd)];
  } rights = { .bytes = { 0 } };
  const struct msghdr message = {
    .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
    .msg_iovlen = 1,
    .msg_control = &rights,
    .msg_controllen = ring_fd >= 0 ? sizeof rights : 0,
  };

  rights.header.cmsg_len = CMSG_LEN (sizeof ring_fd);
  rights.header.cmsg_level = SOL_SOCKET;
  rights.header.cmsg_type = SCM_RIGHTS;
  memcpy (CMSG_DATA (&rights.header), &ring_fd, sizeof ring_fd);
  return sendmsg (self->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

/* Any thread may get any answer, since all new rings are alike. */
static bool
answer (ControlSocket *self)
{
  CaptureRing *ring = NULL;
  int ring_fd = -1;
  bool is_sent;

  if (self->rings->len == MAX_RINGS)
    drain_rings (self, true);
  if (self->rings->len < MAX_RINGS)
    ring = capture_ring_new (self->producer, ++self->n_made, &ring_fd);
  is_sent = send_answer (self, ring_fd);
  if (ring != NULL)
    {
      g_ptr_array_add (self->rings, ring);
      close (ring_fd);
    }
  else if (!self->has_refused)
    {
      self->has_refused = true;
      producer_queue_note (self->producer, "could not be made for every thread: %u had one already.",
                           self->rings->len);
    }
  return is_sent;
}

/* False if the socket is no longer usable. */
static bool
answer_requests (ControlSocket *self)
{
  char bytes[REQUESTS_PER_DRAIN * sizeof request];
  const ssize_t size = recv (self->fd, bytes, sizeof bytes, MSG_DONTWAIT);

  if (size < 0)
    return errno == EAGAIN || errno == EINTR;
  for (ssize_t i = 0; i < size; i++)
    {
      self->n_matched = bytes[i] == request[self->n_matched] ? self->n_matched + 1 : bytes[i] == request[0];
      if (self->n_matched < sizeof request)
        continue;
      self->n_matched = 0;
      if (!answer (self))
        return false;
    }
  return size > 0;
}

void
control_socket_drain (ControlSocket *self)
{
  const int64_t now_ns = clock_now_ns ();
  const bool sweeps = now_ns >= self->next_sweep_ns;

  if (self->fd >= 0 && !answer_requests (self))
    hang_up (self);
  if (producer_is_ahead (self->producer))
    return;
  drain_rings (self, sweeps);
  if (sweeps)
    self->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
}

bool
control_socket_has_rings (const ControlSocket *self)
{
  return self->rings->len > 0;
}

#include "lib/capture/streams/capture-source.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum
{
  READ_BYTES = 64 << 10,
  FILE_CHECK_MS = 50,
};

struct CaptureSource
{
  GSource source;
  int fd;       /* -1 after the end */
  gpointer tag; /* while the descriptor is polled */
  bool is_file;
  bool is_held;
  uint64_t file_start;
  uint64_t n_read;
  SyscapStream *stream;
  CaptureEndFunc on_end;
  gpointer data;
};

static void
update_polling (CaptureSource *self)
{
  const bool is_polled = self->fd >= 0 && !self->is_file && !self->is_held;

  if (is_polled && self->tag == NULL)
    self->tag = g_source_add_unix_fd (&self->source, self->fd, G_IO_IN);
  else if (!is_polled && self->tag != NULL)
    g_source_remove_unix_fd (&self->source, g_steal_pointer (&self->tag));
}

static void
end (CaptureSource *self, const GError *error)
{
  const int fd = self->fd;

  self->fd = -1;
  update_polling (self);
  close (fd);
  g_source_destroy (&self->source);
  self->on_end (error, self->data);
}

static void
end_with_check (CaptureSource *self)
{
  g_autoptr (GError) error = NULL;

  syscap_stream_check_end (self->stream, &error);
  end (self, error);
}

/* Always false for a regular file, where this cannot be known. */
static bool
has_writer (const CaptureSource *self)
{
  return !self->is_file && poll (&(struct pollfd){ .fd = self->fd, .events = POLLRDHUP }, 1, 0) == 0;
}

void
capture_source_end (CaptureSource *self)
{
  if (self->fd < 0)
    return;

  /* A partial frame is no error while the writer is still there. */
  if (self->n_read > 0 && has_writer (self))
    end (self, NULL);
  else
    end_with_check (self);
}

static gboolean
check (GSource *source)
{
  const CaptureSource *self = (CaptureSource *) source;

  return self->is_file && !self->is_held && !capture_source_is_at_end (self);
}

static gboolean
prepare (GSource *source, gint *timeout_ms)
{
  *timeout_ms = ((CaptureSource *) source)->is_file ? FILE_CHECK_MS : -1;
  return check (source);
}

static gboolean
dispatch (GSource *source, G_GNUC_UNUSED GSourceFunc callback, G_GNUC_UNUSED gpointer data)
{
  CaptureSource *self = (CaptureSource *) source;
  g_autoptr (GError) error = NULL;
  uint8_t bytes[READ_BYTES];
  const ssize_t size = self->is_file
                           ? pread (self->fd, bytes, sizeof bytes, (off_t) (self->file_start + self->n_read))
                           : read (self->fd, bytes, sizeof bytes);

  if (size > 0)
    {
      self->n_read += (uint64_t) size;
      syscap_stream_feed (self->stream, bytes, (size_t) size, &error);
    }
  else if (size == 0)
    end_with_check (self);
  else if (errno != EAGAIN && errno != EINTR)
    fail_errno (&error, "it cannot be read");
  if (error != NULL)
    end (self, error);
  return self->fd >= 0;
}

static void
finalize (GSource *source)
{
  CaptureSource *self = (CaptureSource *) source;

  if (self->fd >= 0)
    close (self->fd);
  syscap_stream_free (self->stream);
}

CaptureSource *
capture_source_new (int fd, SyscapFrameFunc on_frame, CaptureEndFunc on_end, gpointer data)
{
  static GSourceFuncs funcs = {
    .prepare = prepare, .check = check, .dispatch = dispatch, .finalize = finalize
  };
  CaptureSource *self = (CaptureSource *) g_source_new (&funcs, sizeof (CaptureSource));
  const off_t offset = lseek (fd, 0, SEEK_CUR);
  struct stat status;

  self->fd = fd;
  self->is_file = offset >= 0 && fstat (fd, &status) == 0 && S_ISREG (status.st_mode);
  self->file_start = self->is_file ? (uint64_t) offset : 0;
  self->stream = syscap_stream_new (on_frame, data);
  self->on_end = on_end;
  self->data = data;
  update_polling (self);
  return self;
}

void
capture_source_set_held (CaptureSource *self, bool is_held)
{
  self->is_held = is_held;
  update_polling (self);
}

int
capture_source_get_poll_fd (const CaptureSource *self)
{
  return self->is_held || capture_source_is_at_end (self) ? -1 : self->fd;
}

bool
capture_source_is_at_end (const CaptureSource *self)
{
  return self->fd < 0 || (self->is_file && capture_source_get_n_written (self) == self->n_read);
}

uint64_t
capture_source_get_n_read (const CaptureSource *self)
{
  return self->n_read;
}

uint64_t
capture_source_get_n_written (const CaptureSource *self)
{
  struct stat status;
  int n_unread = 0;

  if (self->fd < 0)
    return self->n_read;
  if (self->is_file && fstat (self->fd, &status) == 0)
    return MAX ((uint64_t) status.st_size, self->file_start + self->n_read) - self->file_start;
  ioctl (self->fd, FIONREAD, &n_unread);
  return self->n_read + (uint64_t) MAX (n_unread, 0);
}

#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/place.h"

enum
{
  FLUSH_BYTES = 128 << 10,
  MAX_NAME_ATTEMPTS = 100,
};

struct Output
{
  int fd; /* -1 for memory, and once closed */
  GByteArray *bytes;
  GString *buffer;
  uint64_t n_flushed;
  char *name;           /* for messages */
  Place *place;         /* or NULL */
  char *temporary_name; /* beside it, until the file takes that place */
  bool is_stream;
  Progress *progress;
  GError *error;
};

bool
write_all (int fd, const void *bytes, size_t size)
{
  for (size_t done = 0; done < size;)
    {
      const ssize_t n_written = write (fd, (const char *) bytes + done, size - done);

      if (n_written >= 0)
        done += (size_t) n_written;
      else if (errno == EAGAIN)
        poll (&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
      else if (errno != EINTR)
        return false;
    }
  return true;
}

Output *
output_new_for_bytes (GByteArray *bytes)
{
  Output *self = g_new (Output, 1);

  *self = (Output){ .fd = -1, .bytes = bytes, .buffer = g_string_new (NULL) };
  return self;
}

static bool
make_temporary_file (Output *self)
{
  for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++)
    {
      g_autofree char *name = g_strdup_printf (".stashprof-%08x", g_random_int ());

      self->fd = openat (self->place->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
      if (self->fd >= 0)
        {
          invoker_give_file (self->fd);
          self->temporary_name = g_steal_pointer (&name);
          return true;
        }
      if (errno != EEXIST)
        break;
    }
  return false;
}

/* What is there is looked at again once it is open, since it may have been swapped for a hard link. */
static bool
open_in_place (Output *self)
{
  const Place *place = self->place;
  struct stat status;

  self->fd = openat (place->dir_fd, place->name,
                     O_WRONLY | O_CLOEXEC | O_NOCTTY | (place->is_proc_link ? O_APPEND : O_NOFOLLOW));
  if (self->fd < 0 || fstat (self->fd, &status) < 0)
    return false;
  errno = EEXIST;
  return place->is_proc_link || !S_ISREG (status.st_mode);
}

static bool
open_path (Output *self, const char *path, GError **error)
{
  struct stat status;

  self->place = place_find (path, error);
  if (self->place == NULL)
    {
      g_prefix_error (error, "cannot write %s: ", self->name);
      return false;
    }

  const bool is_special =
      fstatat (self->place->dir_fd, self->place->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
      !S_ISREG (status.st_mode);

  return (is_special ? open_in_place (self) : make_temporary_file (self)) ||
         fail_errno (error, "cannot write %s", self->name);
}

static bool
open_standard_output (Output *self, GError **error)
{
  self->fd = fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  return self->fd >= 0 || fail_errno (error, "cannot write %s", self->name);
}

static Output *
open_beside (const char *path, Progress *progress, bool is_stream, GError **error)
{
  g_autoptr (Output) self = output_new_for_bytes (NULL);
  const bool is_stdout = g_str_equal (path, "-");

  self->name = g_strdup (is_stdout ? "standard output" : path);
  self->progress = progress;
  self->is_stream = is_stream;
  if (is_stdout ? open_standard_output (self, error) : open_path (self, path, error))
    return g_steal_pointer (&self);
  return NULL;
}

Output *
output_replace (const char *path, Progress *progress, GError **error)
{
  return open_beside (path, progress, false, error);
}

Output *
output_stream (const char *path, GError **error)
{
  return open_beside (path, NULL, true, error);
}

void
output_free (Output *self)
{
  if (self == NULL)
    return;
  if (self->fd >= 0)
    close (self->fd);
  if (self->temporary_name != NULL)
    unlinkat (self->place->dir_fd, self->temporary_name, 0);

  g_string_free (self->buffer, TRUE);
  g_free (self->name);
  place_free (self->place);
  g_free (self->temporary_name);
  g_clear_error (&self->error);
  g_free (self);
}

static bool
take_place (Output *self, GError **error)
{
  const int dir_fd = self->place->dir_fd;
  g_autofree char *old_name = g_strconcat (self->place->name, ".old", NULL);

  /* A rename replaces a link, and never follows one. */
  if (self->is_stream && renameat (dir_fd, self->place->name, dir_fd, old_name) < 0 && errno != ENOENT)
    return fail_errno (error, "cannot keep the older %s as %s", self->name, old_name);
  if (renameat (dir_fd, self->temporary_name, dir_fd, self->place->name) < 0)
    return fail_errno (error, "cannot write %s", self->name);
  g_clear_pointer (&self->temporary_name, g_free);
  return true;
}

static void
flush (Output *self)
{
  if (self->error == NULL && progress_check (self->progress, &self->error))
    {
      if (self->bytes != NULL)
        g_byte_array_append (self->bytes, (const guint8 *) self->buffer->str, (guint) self->buffer->len);
      else if (!write_all (self->fd, self->buffer->str, self->buffer->len))
        fail_errno (&self->error, "cannot write %s", self->name);
      else if (self->is_stream && self->temporary_name != NULL)
        take_place (self, &self->error);
    }
  if (self->error == NULL)
    self->n_flushed += self->buffer->len;
  g_string_truncate (self->buffer, 0);
}

void
output_write (Output *self, const void *bytes, size_t size)
{
  if (size > 0)
    g_string_append_len (self->buffer, bytes, (gssize) size);
  if (self->buffer->len >= FLUSH_BYTES)
    flush (self);
}

void
output_puts (Output *self, const char *text)
{
  output_write (self, text, strlen (text));
}

void
output_printf (Output *self, const char *format, ...)
{
  g_autofree char *text = NULL;
  va_list arguments;

  va_start (arguments, format);
  text = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  output_puts (self, text);
}

uint64_t
output_tell (const Output *self)
{
  return self->n_flushed + self->buffer->len;
}

bool
output_is_pipe (const Output *self)
{
  struct stat status;

  return self->fd >= 0 && fstat (self->fd, &status) == 0 &&
         (S_ISFIFO (status.st_mode) || S_ISSOCK (status.st_mode));
}

bool
output_check_reader (const Output *self, GError **error)
{
  if (!output_is_pipe (self) || poll (&(struct pollfd){ .fd = self->fd }, 1, 0) <= 0)
    return true;
  errno = EPIPE;
  return fail_errno (error, "cannot write %s", self->name);
}

void
output_set_progress (const Output *self, uint64_t done, uint64_t total)
{
  progress_set (self->progress, done, total);
}

bool
output_wants_row (const Output *self, uint64_t index, uint64_t n_rows)
{
  output_set_progress (self, index, n_rows);
  return index < n_rows && !output_has_failed (self);
}

bool
output_has_failed (const Output *self)
{
  return self->error != NULL;
}

bool
output_flush (Output *self, GError **error)
{
  flush (self);
  if (self->error != NULL)
    g_propagate_error (error, g_error_copy (self->error));
  return self->error == NULL;
}

bool
output_finish (Output *self, GError **error)
{
  if (!output_flush (self, error))
    return false;
  if (self->temporary_name == NULL)
    return true;

  /* Some file systems report a full disk only now. */
  if (fsync (self->fd) < 0 && errno != EINVAL)
    return fail_errno (error, "cannot write %s", self->name);
  return take_place (self, error);
}

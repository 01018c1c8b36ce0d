#include "lib/capture/ftrace/instance.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PREFIX "stashprof-"

enum
{
  REMOVE_ATTEMPTS = 50,
  REMOVE_PAUSE_US = 20000,
};

/* Each run holds an flock on its instance, which the kernel releases however the run dies. A pid would not
 * identify the owner: pids are reused, and differ between namespaces. */
static void
remove_abandoned (const TracingDir *parent)
{
  int fd = tracing_dir_open_file (parent, ".", O_RDONLY | O_DIRECTORY, NULL);
  DIR *listing = fd >= 0 ? fdopendir (fd) : NULL;

  if (listing == NULL)
    return;
  /* cppcheck-suppress readdirCalled ; the listing is this thread's alone */
  for (const struct dirent *entry; (entry = readdir (listing)) != NULL;)
    if (g_regex_match_simple ("^" NAME_PREFIX "[0-9]+-[0-9a-f]{8}$", entry->d_name, G_REGEX_RAW, 0))
      {
        g_autoptr (TracingDir) dir = tracing_dir_open_below (parent, entry->d_name, NULL);

        if (dir != NULL && flock (dir->fd, LOCK_EX | LOCK_NB) == 0)
          unlinkat (parent->fd, entry->d_name, AT_REMOVEDIR);
      }
  closedir (listing);
}

/* The instance is busy while any process has one of its files open, such as our child before its exec. */
static bool
remove_directory (const Instance *self, GError **error)
{
  for (int attempt = 1; unlinkat (self->parent->fd, self->name, AT_REMOVEDIR) != 0; attempt++)
    {
      if (errno != EBUSY || attempt == REMOVE_ATTEMPTS)
        return fail_errno (error, "cannot remove %s/%s", self->parent->path, self->name);
      g_usleep (REMOVE_PAUSE_US);
    }
  return true;
}

static void
remove_after_kill (gpointer data)
{
  remove_directory (data, NULL);
}

static bool
make_directory (Instance *self, GError **error)
{
  g_autofree char *name = g_strdup_printf (NAME_PREFIX "%d-%08x", getpid (), g_random_int ());

  self->cleanup = crash_cleanup_start (remove_after_kill, &(Instance){ .parent = self->parent, .name = name },
                                       &self->parent->fd, 1);
  if (mkdirat (self->parent->fd, name, 0750) != 0)
    return fail_errno (error, "cannot make a tracer in %s", self->parent->path);
  self->name = g_steal_pointer (&name);
  self->dir = tracing_dir_open_below (self->parent, self->name, error);
  return self->dir != NULL &&
         (flock (self->dir->fd, LOCK_EX) == 0 || fail_errno (error, "cannot lock %s", self->dir->path));
}

static bool
set_up (Instance *self, const TracingDir *tracing_dir, GError **error)
{
  self->parent = tracing_dir_open_below (tracing_dir, "instances", error);
  if (self->parent == NULL)
    return false;

  /* No other run may see the new instance before it is locked. */
  TEMP_FAILURE_RETRY (flock (self->parent->fd, LOCK_EX));
  remove_abandoned (self->parent);
  bool is_made = make_directory (self, error);
  flock (self->parent->fd, LOCK_UN);
  if (!is_made || !tracing_dir_write (self->dir, "tracing_on", "0", error))
    return false;

  /* The global buffer is tiny until first used. Before Linux 6.7, resizing any instance marks it as grown, so
   * it stays tiny for good. Writing this file makes the kernel really grow it first. */
  tracing_dir_write (self->dir, "events/enable", "0", NULL);

  /* When this file is closed, by SIGKILL too, the kernel stops tracing and frees the buffer. */
  if (tracing_dir_write (self->dir, "trace_options", "disable_on_free", NULL))
    self->free_buffer_fd = tracing_dir_open_file (self->dir, "free_buffer", O_WRONLY, NULL);
  return true;
}

Instance *
instance_new (const TracingDir *tracing_dir, GError **error)
{
  Instance *self = g_new0 (Instance, 1);

  self->free_buffer_fd = -1;
  if (set_up (self, tracing_dir, error))
    return self;
  instance_remove (self, NULL);
  return NULL;
}

bool
instance_remove (Instance *self, GError **error)
{
  if (self == NULL)
    return true;
  if (self->free_buffer_fd >= 0)
    close (self->free_buffer_fd);

  bool is_removed = self->name == NULL || remove_directory (self, error);
  crash_cleanup_dismiss (self->cleanup);
  tracing_dir_free (self->dir);
  tracing_dir_free (self->parent);
  g_free (self->name);
  g_free (self);
  return is_removed;
}

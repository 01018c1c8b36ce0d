#include "lib/capture/tracefs/tracing-dir.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum
{
  MAX_CONTROL_FILE_BYTES = 1 << 20
};

typedef struct
{
  const char *type;
  const char *usual_dir;
  const char *subdirectory;
} FileSystem;

static const FileSystem tracefs = { "tracefs", "/sys/kernel/tracing", "." };
static const FileSystem debugfs = { "debugfs", "/sys/kernel/debug", "tracing" };

static bool
file_holds (const char *path, const char *text)
{
  g_autofree char *contents = NULL;

  return g_file_get_contents (path, &contents, NULL, NULL) && strstr (contents, text) != NULL;
}

bool
kernel_has_tracefs (void)
{
  return file_holds ("/proc/filesystems", "\ttracefs\n");
}

/* Like fail_errno(), but says what to do where the kernel refuses. */
static bool
fail_to (GError **error, const char *action, const char *path)
{
  int number = errno;

  if (number == EBUSY)
    return fail (error, STASHPROF_ERROR_BUSY,
                 "cannot %s %s: someone else is using it\nStop the other tracer first.", action, path);
  if (number != EACCES && number != EPERM)
    return fail_errno (error, "cannot %s %s", action, path);
  if (file_holds ("/sys/kernel/security/lockdown", "[confidentiality]"))
    return fail (error, STASHPROF_ERROR_PERMISSION,
                 "cannot %s %s: the kernel is in lockdown, which closes tracing even to root\n"
                 "Boot without lockdown=confidentiality.",
                 action, path);
  if (geteuid () != 0)
    return fail (error, STASHPROF_ERROR_PERMISSION,
                 "cannot %s %s: tracing is open to root only\nRun it with sudo.", action, path);
  return fail (error, STASHPROF_ERROR_PERMISSION,
               "cannot %s %s: %s\nRoot is refused in a container without CAP_SYS_ADMIN, and by a kernel in "
               "lockdown. Record on the host, or boot without lockdown=confidentiality.",
               action, path, g_strerror (number));
}

static TracingDir *
open_at (int parent_fd, const char *name, const char *path, GError **error)
{
  int fd = openat (parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

  if (fd < 0)
    {
      fail_to (error, "open", path);
      return NULL;
    }

  TracingDir *self = g_new0 (TracingDir, 1);
  struct statfs system;

  self->fd = fd;
  self->path = g_strdup (path);
  self->is_stand_in =
      fstatfs (fd, &system) == 0 && system.f_type != TRACEFS_MAGIC && system.f_type != DEBUGFS_MAGIC;
  return self;
}

/* Opens the tracing directory of the file system at `mount_dir`. Messages use `shown_dir` instead. */
static TracingDir *
open_mounted (const FileSystem *system, const char *mount_dir, const char *shown_dir, GError **error)
{
  g_autofree char *path = g_canonicalize_filename (system->subdirectory, mount_dir);
  g_autofree char *shown_path = g_canonicalize_filename (system->subdirectory, shown_dir);

  if (access (path, F_OK) == 0 || errno != ENOENT)
    return open_at (AT_FDCWD, path, shown_path, error);
  fail (error, STASHPROF_ERROR_UNSUPPORTED,
        "there is no %s: this kernel cannot trace\nIt must be built with CONFIG_FTRACE.", shown_path);
  return NULL;
}

static char *
find_mount (const FileSystem *system)
{
  FILE *mounts = setmntent ("/proc/mounts", "r");
  char *mount_dir = NULL;
  struct mntent entry;
  char text[4096];

  if (mounts == NULL)
    return NULL;
  while (mount_dir == NULL && getmntent_r (mounts, &entry, text, sizeof text) != NULL)
    if (strcmp (entry.mnt_type, system->type) == 0 && !hasmntopt (&entry, MNTOPT_RO))
      {
        g_autofree char *pipe = g_build_filename (entry.mnt_dir, system->subdirectory, "trace_pipe", NULL);

        /* A later mount may hide it. */
        if (access (pipe, F_OK) == 0 || errno != ENOENT)
          mount_dir = g_strdup (entry.mnt_dir);
      }
  endmntent (mounts);
  return mount_dir;
}

static TracingDir *
open_unmounted (const FileSystem *system, GError **error)
{
  /* Mount on a private directory, so that nobody else starts to rely on the mount. */
  g_autofree char *temp_dir = g_dir_make_tmp ("stashprof-XXXXXX", NULL);
  g_autofree char *mount_dir =
      g_canonicalize_filename (temp_dir != NULL ? temp_dir : system->usual_dir, NULL);
  TracingDir *self = NULL;

  if (mount (system->type, mount_dir, system->type, MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
    {
      self = open_mounted (system, mount_dir, system->usual_dir, error);
      umount2 (mount_dir, MNT_DETACH);
    }
  else if (errno == ENODEV)
    fail (error, STASHPROF_ERROR_UNSUPPORTED,
          "this kernel has neither tracefs nor debugfs\nIt must be built with CONFIG_FTRACE.");
  else
    fail_to (error, "mount", system->type);

  if (temp_dir != NULL)
    rmdir (temp_dir);
  if (self != NULL)
    self->was_unmounted = true;
  return self;
}

static TracingDir *
open_kernels_own (GError **error)
{
  /* On a kernel with tracefs, opening debugfs's tracing directory would automount tracefs there for good. */
  const FileSystem *system = kernel_has_tracefs () ? &tracefs : &debugfs;
  g_autofree char *mount_dir = find_mount (system);

  return mount_dir != NULL ? open_mounted (system, mount_dir, mount_dir, error)
                           : open_unmounted (system, error);
}

TracingDir *
tracing_dir_open (const char *path, GError **error)
{
  g_autoptr (TracingDir) self =
      path != NULL ? open_at (AT_FDCWD, path, path, error) : open_kernels_own (error);

  if (self == NULL || tracing_dir_has (self, "trace_pipe"))
    return g_steal_pointer (&self);
  if (path != NULL)
    fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s is not a tracing directory: it has no trace_pipe", path);
  else
    fail (error, STASHPROF_ERROR_UNSUPPORTED,
          "%s is empty, as it is when the kernel starts in lockdown\nBoot without lockdown=confidentiality.",
          self->path);
  return NULL;
}

TracingDir *
tracing_dir_open_below (const TracingDir *self, const char *name, GError **error)
{
  g_autofree char *path = g_build_filename (self->path, name, NULL);

  return open_at (self->fd, name, path, error);
}

void
tracing_dir_free (TracingDir *self)
{
  if (self == NULL)
    return;
  close (self->fd);
  g_free (self->path);
  g_free (self);
}

bool
tracing_dir_has (const TracingDir *self, const char *name)
{
  struct stat status;

  return fstatat (self->fd, name, &status, 0) == 0 || errno != ENOENT;
}

int
tracing_dir_open_file (const TracingDir *self, const char *name, int flags, GError **error)
{
  g_autofree char *path = g_build_filename (self->path, name, NULL);
  int fd = openat (self->fd, name, flags | O_CLOEXEC | O_NOFOLLOW);

  if (fd < 0)
    fail_to (error, "open", path);
  return fd;
}

bool
tracing_dir_check_writable (const TracingDir *self, const char *name, GError **error)
{
  int fd = tracing_dir_open_file (self, name, O_WRONLY, error);

  if (fd >= 0)
    close (fd);
  return fd >= 0;
}

char *
tracing_dir_read (const TracingDir *self, const char *name, GError **error)
{
  int fd = tracing_dir_open_file (self, name, O_RDONLY, error);
  g_autoptr (GString) text = g_string_new (NULL);
  char buffer[4096];
  ssize_t size;

  if (fd < 0)
    return NULL;
  while ((size = TEMP_FAILURE_RETRY (read (fd, buffer, sizeof buffer))) > 0 &&
         text->len < MAX_CONTROL_FILE_BYTES)
    g_string_append_len (text, buffer, size);
  if (size < 0)
    fail_errno (error, "cannot read %s/%s", self->path, name);
  close (fd);
  return size < 0 ? NULL : g_strdup (g_strstrip (text->str));
}

bool
tracing_dir_write (const TracingDir *self, const char *name, const char *text, GError **error)
{
  int fd = tracing_dir_open_file (self, name, O_WRONLY | O_TRUNC, error);

  if (fd < 0)
    return false;

  bool is_written = TEMP_FAILURE_RETRY (write (fd, text, strlen (text))) >= 0 ||
                    fail_errno (error, "cannot write \"%s\" to %s/%s", text, self->path, name);
  close (fd);
  return is_written;
}

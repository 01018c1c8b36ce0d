#include "lib/symbols/file-access.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/event.h"

enum
{
  MAX_LINKS = 40, /* as in the kernel */
};

FileStamp
file_stamp_of (int fd)
{
  struct stat status;

  if (fstat (fd, &status) != 0)
    return (FileStamp){ 0 };
  return (FileStamp){
    .device = status.st_dev,
    .inode = status.st_ino,
    .size = (uint64_t) status.st_size,
    .modified_ns = (int64_t) ((uint64_t) status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec),
  };
}

bool
file_stamp_equal (const FileStamp *a, const FileStamp *b)
{
  return a->device == b->device && a->inode == b->inode && a->size == b->size &&
         a->modified_ns == b->modified_ns;
}

static bool
has_contents (const struct stat *status)
{
  return S_ISREG (status->st_mode) && status->st_size > 0;
}

static int
open_if_regular (const char *path, int flags)
{
  const int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
  struct stat status;

  if (fd >= 0 && (fstat (fd, &status) != 0 || !has_contents (&status)))
    {
      close (fd);
      return -1;
    }
  return fd;
}

int
file_open_regular (const char *path, int flags)
{
  struct stat status;

  if (path == NULL || stat (path, &status) != 0 || !has_contents (&status))
    return -1;

  /* The path may have been replaced by a device since stat(). O_PATH pins the file without opening it. */
  const int pin = open (path, O_PATH | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
  g_autofree char *pinned = g_strdup_printf ("/proc/self/fd/%d", pin);
  int fd = -1;

  if (pin < 0)
    return -1;
  if (stat (pinned, &status) != 0)
    fd = open_if_regular (path, flags); /* there is no /proc */
  else if (has_contents (&status))
    fd = open_if_regular (pinned, 0);
  close (pin);
  return fd;
}

/* By hand, since openat2() and its RESOLVE_IN_ROOT came only with Linux 5.6. */
char *
file_resolve_in_root (const char *root, const char *path)
{
  if (root == NULL)
    return g_strdup (path);
  if (strlen (path) >= PATH_MAX)
    return NULL;

  const size_t root_length = strlen (root);
  g_autoptr (GString) done = g_string_new (root);
  g_autoptr (GString) rest = g_string_new (path);
  int n_links = 0;

  while (rest->len > 0)
    {
      const size_t length = strcspn (rest->str, "/");
      const size_t parent_length = done->len;
      g_autofree char *part = g_strndup (rest->str, length);

      g_string_erase (rest, 0, MIN (length + 1, rest->len));
      if (length == 0 || g_str_equal (part, "."))
        continue;
      if (g_str_equal (part, ".."))
        {
          if (done->len > root_length)
            g_string_truncate (done, strrchr (done->str, '/') - done->str);
          continue;
        }
      g_string_append_printf (done, "/%s", part);

      g_autofree char *target = g_file_read_link (done->str, NULL);

      if (target == NULL)
        continue;
      if (++n_links > MAX_LINKS)
        return NULL;
      g_string_truncate (done, target[0] == '/' ? root_length : parent_length);
      g_string_prepend (g_string_prepend_c (rest, '/'), target);
    }
  return g_strdup (done->str);
}

static bool
has_reachable_root (const char *process_dir)
{
  g_autofree char *root = g_build_filename (process_dir, "root", NULL);
  struct stat status;

  return stat (root, &status) == 0;
}

char *
file_find_process_dir (int32_t pid)
{
  if (pid <= 0)
    return NULL;

  g_autofree char *process_dir = g_strdup_printf ("/proc/%d", pid);

  if (has_reachable_root (process_dir))
    return g_steal_pointer (&process_dir);

  g_autofree char *tasks_path = g_build_filename (process_dir, "task", NULL);
  g_autoptr (GDir) tasks = g_dir_open (tasks_path, 0, NULL);

  for (const char *tid; tasks != NULL && (tid = g_dir_read_name (tasks)) != NULL;)
    {
      /* Use /proc/TID, since /proc/PID/task/TID has no map_files. */
      g_autofree char *thread_dir = g_build_filename ("/proc", tid, NULL);

      if (has_reachable_root (thread_dir))
        return g_steal_pointer (&thread_dir);
    }
  return NULL;
}

#include "lib/capture/target.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/os/proc-text.h"

GArray *
perf_target_list_threads (int pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task", pid);
  g_autoptr (GDir) directory = proc_has_our_pids () ? g_dir_open (path, 0, NULL) : NULL;
  GArray *tids = g_array_new (FALSE, FALSE, sizeof (int));

  for (const char *name; directory != NULL && (name = g_dir_read_name (directory)) != NULL;)
    {
      const int tid = (int) g_ascii_strtoll (name, NULL, 10);

      g_array_append_val (tids, tid);
    }
  return tids;
}

/* The perf_event controller is in the unified hierarchy unless a legacy one has it. */
static char *
find_cgroup_mount (void)
{
  FILE *mounts = setmntent ("/proc/self/mounts", "re");
  g_autofree char *legacy = NULL;
  g_autofree char *unified = NULL;
  struct mntent entry;
  char line[4096];

  if (mounts == NULL)
    return NULL;
  while (getmntent_r (mounts, &entry, line, sizeof line) != NULL)
    if (legacy == NULL && g_str_equal (entry.mnt_type, "cgroup") && hasmntopt (&entry, "perf_event") != NULL)
      legacy = g_strdup (entry.mnt_dir);
    else if (unified == NULL && g_str_equal (entry.mnt_type, "cgroup2"))
      unified = g_strdup (entry.mnt_dir);
  endmntent (mounts);
  return legacy != NULL ? g_steal_pointer (&legacy) : g_steal_pointer (&unified);
}

static int
open_if_cgroup (const char *path)
{
  const int fd = open (path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct statfs system;

  if (fd < 0 || (fstatfs (fd, &system) == 0 &&
                 (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC)))
    return fd;
  close (fd);
  return -1;
}

int
perf_target_open_cgroup (const char *name, GError **error)
{
  int fd = open_if_cgroup (name);

  if (fd >= 0)
    return fd;

  g_autofree char *mount = find_cgroup_mount ();

  if (mount == NULL)
    {
      fail (error, STASHPROF_ERROR_FAILED, "cannot record the cgroup %s: no cgroup file system is mounted",
            name);
      return -1;
    }

  g_autofree char *path = g_build_filename (mount, name, NULL);

  fd = open_if_cgroup (path);
  if (fd < 0)
    fail (error, STASHPROF_ERROR_FAILED, "there is no cgroup %s, as a directory or under %s", name, mount);
  return fd;
}

bool
target_is_before_exec (bool *awaits_exec, const Event *event)
{
  if (event->type == EVENT_EXEC ||
      (event->type == EVENT_LOST && event->lost.reason == LOSS_LOST && !event->lost.spares_cpu_clock))
    *awaits_exec = false;
  return *awaits_exec &&
         (event->type == EVENT_SAMPLE || event->type == EVENT_ALLOCATION || event->type == EVENT_FREE);
}

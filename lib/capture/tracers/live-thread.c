#include "lib/capture/tracers/live-thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/os/maps.h"
#include "lib/os/proc-text.h"

TaskStat
live_thread_read_task (int32_t pid, int32_t tid)
{
  ProcText text;
  TaskStat stat = { .state = 'X', .cpu = -1 };

  task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/task/%d/stat", pid, tid), &stat);
  return stat;
}

size_t
live_thread_read_memory (int32_t tid, uint64_t address, void *bytes, size_t size)
{
  const struct iovec local = { bytes, size };
  const struct iovec remote = { GSIZE_TO_POINTER (address), size };
  const ssize_t n_read = process_vm_readv (tid, &local, 1, &remote, 1, 0);

  return n_read > 0 ? (size_t) n_read : 0;
}

bool
live_thread_read_text (int32_t tid, uint64_t address, char *text, size_t size)
{
  return memchr (text, '\0', live_thread_read_memory (tid, address, text, size)) != NULL;
}

bool
live_thread_read_link (const char *link, char name[PATH_MAX])
{
  struct stat status;
  const ssize_t length = readlink (link, name, PATH_MAX);

  if (length <= 0 || length == PATH_MAX)
    return false;
  name[length] = '\0';
  if (g_str_has_suffix (name, DELETED_SUFFIX) && lstat (name, &status) != 0)
    name[length - (ssize_t) strlen (DELETED_SUFFIX)] = '\0';
  return true;
}

static MapsFlags
find_mapping (int32_t tid, uint64_t address, EventMap *mapping)
{
  char path[64];

  g_snprintf (path, sizeof path, "/proc/%d/maps", tid);
  return maps_find (path, address, mapping);
}

bool
live_thread_read_mapped_file (int32_t tid, uint64_t address, char name[PATH_MAX])
{
  EventMap mapping;
  char link[80];

  find_mapping (tid, address, &mapping);
  g_snprintf (link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping.start, mapping.end);
  return live_thread_read_link (link, name);
}

uint64_t
live_thread_measure_constant (int32_t tid, uint64_t address)
{
  EventMap mapping;

  return find_mapping (tid, address, &mapping) & MAPS_CONSTANT ? mapping.end - address : 0;
}

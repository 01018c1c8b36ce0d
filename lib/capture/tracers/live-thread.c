#include "lib/capture/tracers/live-thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/os/proc-text.h"

#define DELETED " (deleted)"

typedef struct
{
  uint64_t start;
  uint64_t end;
  bool is_constant;
} Mapping;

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
  if (g_str_has_suffix (name, DELETED) && lstat (name, &status) != 0)
    name[length - (ssize_t) strlen (DELETED)] = '\0';
  return true;
}

static Mapping
parse_mapping (const char *line)
{
  char *at;
  const uint64_t start = g_ascii_strtoull (line, &at, 16);
  const uint64_t end = *at == '-' ? g_ascii_strtoull (at + 1, &at, 16) : 0;

  return (Mapping){ start, end, g_str_has_prefix (at, " r--p") || g_str_has_prefix (at, " r-xp") };
}

/* Zeros if nothing is mapped there. */
static Mapping
find_mapping (int32_t tid, uint64_t address)
{
  char path[64];

  g_snprintf (path, sizeof path, "/proc/%d/maps", tid);

  const int fd = open (path, O_RDONLY | O_CLOEXEC);
  char bytes[4096];
  char line[sizeof "0123456789abcdef-0123456789abcdef r--p"];
  size_t length = 0;
  Mapping mapping = { 0 };

  if (fd < 0)
    return mapping;
  for (ssize_t n_read; mapping.end <= address && (n_read = read (fd, bytes, sizeof bytes)) > 0;)
    for (ssize_t i = 0; i < n_read && mapping.end <= address; i++)
      if (bytes[i] == '\n')
        {
          line[length] = '\0';
          length = 0;
          mapping = parse_mapping (line);
        }
      else if (length < sizeof line - 1)
        line[length++] = bytes[i];
  close (fd);
  return mapping.start <= address && address < mapping.end ? mapping : (Mapping){ 0 };
}

bool
live_thread_read_mapped_file (int32_t tid, uint64_t address, char name[PATH_MAX])
{
  const Mapping mapping = find_mapping (tid, address);
  char link[80];

  g_snprintf (link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping.start, mapping.end);
  return live_thread_read_link (link, name);
}

uint64_t
peek_constant_size (int32_t tid, uint64_t address)
{
  const Mapping mapping = find_mapping (tid, address);

  return mapping.is_constant ? mapping.end - address : 0;
}

#include "sources/tracers/peek.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proc/proc-text.h"

TaskStat
peek_task (int32_t pid, int32_t tid)
{
  ProcText text;
  TaskStat stat = { .state = 'X', .cpu = -1 };

  task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/task/%d/stat", pid, tid), &stat);
  return stat;
}

size_t
peek_memory (int32_t tid, uint64_t address, void *bytes, size_t size)
{
  const struct iovec local = { bytes, size };
  const struct iovec remote = { GSIZE_TO_POINTER (address), size };
  const ssize_t n_read = process_vm_readv (tid, &local, 1, &remote, 1, 0);

  return n_read > 0 ? (size_t) n_read : 0;
}

bool
peek_text (int32_t tid, uint64_t address, char *text, size_t size)
{
  return memchr (text, '\0', peek_memory (tid, address, text, size)) != NULL;
}

/* Whether the mapping that a line of the maps starts with ends after `address`. If so, it sets `size`. */
static bool
measure_constant (const char *line, uint64_t address, uint64_t *size)
{
  char *at;
  const uint64_t start = g_ascii_strtoull (line, &at, 16);
  const uint64_t end = *at == '-' ? g_ascii_strtoull (at + 1, &at, 16) : 0;

  if (start <= address && address < end && (g_str_has_prefix (at, " r--p") || g_str_has_prefix (at, " r-xp")))
    *size = end - address;
  return address < end;
}

uint64_t
peek_constant_size (int32_t tid, uint64_t address)
{
  char path[64];

  g_snprintf (path, sizeof path, "/proc/%d/maps", tid);

  const int fd = open (path, O_RDONLY | O_CLOEXEC);
  char bytes[4096];
  char line[sizeof "0123456789abcdef-0123456789abcdef r--p"];
  size_t length = 0;
  uint64_t size = 0;
  bool is_past = false;

  if (fd < 0)
    return 0;
  for (ssize_t n_read; !is_past && (n_read = read (fd, bytes, sizeof bytes)) > 0;)
    for (ssize_t i = 0; i < n_read && !is_past; i++)
      if (bytes[i] == '\n')
        {
          line[length] = '\0';
          length = 0;
          is_past = measure_constant (line, address, &size);
        }
      else if (length < sizeof line - 1)
        line[length++] = bytes[i];
  close (fd);
  return size;
}

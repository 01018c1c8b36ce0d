#include "sources/tracers/peek.h"

#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

char *
peek_task_file (int32_t pid, int32_t tid, const char *name)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task/%d/%s", pid, tid, name);
  char *text = NULL;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : NULL;
}

TaskStat
peek_task (int32_t pid, int32_t tid)
{
  g_autofree char *text = peek_task_file (pid, tid, "stat");
  TaskStat stat = { .state = 'X', .cpu = -1 };

  task_stat_parse (text, &stat);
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

char *
peek_text (int32_t tid, uint64_t address, size_t limit)
{
  g_autofree char *text = g_malloc (limit + 1);

  return memchr (text, '\0', peek_memory (tid, address, text, limit)) != NULL ? g_strdup (text) : NULL;
}

uint64_t
peek_constant_size (int32_t tid, uint64_t address)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/maps", tid);
  FILE *maps = fopen (path, "re");
  g_autofree char *line = NULL;
  size_t capacity = 0;
  uint64_t size = 0;

  if (maps == NULL)
    return 0;
  for (uint64_t end = 0; end <= address && getline (&line, &capacity, maps) > 0;)
    {
      char *at;
      const uint64_t start = g_ascii_strtoull (line, &at, 16);

      end = *at == '-' ? g_ascii_strtoull (at + 1, &at, 16) : 0;
      if (start <= address && address < end &&
          (g_str_has_prefix (at, " r--p") || g_str_has_prefix (at, " r-xp")))
        size = end - address;
    }
  fclose (maps);
  return size;
}

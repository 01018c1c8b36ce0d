#include "lib/os/memory-room.h"

#include <fcntl.h>
#include <string.h>

#include "lib/os/proc-text.h"
#include "lib/util/system.h"

/* The columns of /proc/self/statm. */
enum
{
  STATM_MAPPED = 0,
  STATM_RESIDENT = 1,
  STATM_DATA = 5,
  STATM_COLUMNS,
};

/* The limits of ancestor cgroups apply too. In a container, only the top of `group` may be mounted. */
static uint64_t
read_group_limit (const char *root, const char *mount, char *group, const char *name)
{
  ProcText buffer;
  uint64_t least = UINT64_MAX;

  for (char *end = strchr (group, '\0'); end != NULL; end = strrchr (group, '/'))
    {
      *end = '\0';

      const char *text = proc_text_read (&buffer, AT_FDCWD, "%s/%s/%s/%s", root, mount, group, name);

      if (g_ascii_isdigit (text[0]))
        least = MIN (least, g_ascii_strtoull (text, NULL, 10));
    }
  return least;
}

/* Each line is "ID:CONTROLLERS:GROUP". Version 2 names no controllers. */
static uint64_t
read_cgroup_limit (const char *root)
{
  ProcText text;
  g_auto (GStrv) lines = g_strsplit (proc_text_read (&text, AT_FDCWD, "%s/proc/self/cgroup", root), "\n", -1);
  uint64_t least = UINT64_MAX;

  for (size_t i = 0; lines[i] != NULL; i++)
    {
      g_auto (GStrv) parts = g_strsplit (lines[i], ":", 3);
      uint64_t limit = UINT64_MAX;

      if (g_strv_length (parts) < 3)
        continue;
      if (parts[1][0] == '\0')
        limit = read_group_limit (root, "sys/fs/cgroup", parts[2], "memory.max");
      else if (strstr (parts[1], "memory") != NULL)
        limit = read_group_limit (root, "sys/fs/cgroup/memory", parts[2], "memory.limit_in_bytes");
      least = MIN (least, limit);
    }
  return least;
}

uint64_t
memory_room_measure (const char *root)
{
  const struct
  {
    uint64_t n_bytes;
    int column;
  } limits[] = {
    { system_get_memory_bytes (), STATM_RESIDENT },
    { read_cgroup_limit (root), STATM_RESIDENT },
    { system_get_limit (RLIMIT_DATA), STATM_DATA },
    { system_get_limit (RLIMIT_AS), STATM_MAPPED },
  };
  ProcText statm;
  char *next = statm.bytes;
  uint64_t used_bytes[STATM_COLUMNS];
  uint64_t room = SIZE_MAX / 2; /* what a 32-bit process can count on */

  proc_text_read (&statm, AT_FDCWD, "%s/proc/self/statm", root);
  for (size_t i = 0; i < STATM_COLUMNS; i++)
    used_bytes[i] = g_ascii_strtoull (next, &next, 10) * system_get_page_bytes ();
  for (size_t i = 0; i < G_N_ELEMENTS (limits); i++)
    room = MIN (room, limits[i].n_bytes - MIN (limits[i].n_bytes, used_bytes[limits[i].column]));
  return room;
}

#include "lib/capture/time-namespace.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/event.h"

static uint32_t
get_inode (const char *path)
{
  struct stat status;

  return stat (path, &status) == 0 ? (uint32_t) status.st_ino : 0;
}

uint32_t
time_namespace_get_id (void)
{
  return get_inode ("/proc/self/ns/time");
}

int64_t
time_namespace_get_offset_ns (void)
{
  g_autofree char *text = NULL;
  char *rest;

  /* The file describes our children's namespace. On older kernels an exec does not enter that. */
  if (time_namespace_get_id () != get_inode ("/proc/self/ns/time_for_children") ||
      !g_file_get_contents ("/proc/self/timens_offsets", &text, NULL, NULL))
    return 0;

  /* "monotonic SECONDS NANOSECONDS" comes first. */
  const int64_t seconds = g_ascii_strtoll (text + strcspn (text, " "), &rest, 10);

  return seconds * NS_PER_SECOND + g_ascii_strtoll (rest, NULL, 10);
}

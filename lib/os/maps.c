#include "lib/os/maps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Reads a number and the one character after it. */
static uint64_t
take_number (char **at, guint base)
{
  const uint64_t number = g_ascii_strtoull (*at, at, base);

  *at += **at != '\0';
  return number;
}

MapsFlags
maps_parse_line (char *line, EventMap *map)
{
  uint64_t device_major;

  *map = (EventMap){ .path = "" };
  map->start = take_number (&line, 16);
  map->end = take_number (&line, 16);
  if (strnlen (line, 5) < 5)
    return 0;

  const MapsFlags flags = line[2] == 'x' ? MAPS_EXECUTABLE : 0;

  line += 5;
  map->offset = take_number (&line, 16);
  device_major = take_number (&line, 16);
  map->device = makedev (device_major, take_number (&line, 16));
  map->inode = take_number (&line, 10);
  map->path = g_strstrip (line);
  return flags;
}

void
maps_find (const char *path, uint64_t address, EventMap *map)
{
  const int fd = open (path, O_RDONLY | O_CLOEXEC);
  char bytes[4096];
  char line[128]; /* enough for all that precedes the path */
  size_t length = 0;
  EventMap last = { 0 };

  *map = last;
  if (fd < 0)
    return;
  for (ssize_t n_read; last.end <= address && (n_read = read (fd, bytes, sizeof bytes)) > 0;)
    for (ssize_t i = 0; i < n_read && last.end <= address; i++)
      if (bytes[i] == '\n')
        {
          line[length] = '\0';
          length = 0;
          maps_parse_line (line, &last);
        }
      else if (length < sizeof line - 1)
        line[length++] = bytes[i];
  close (fd);
  if (address < last.start || address >= last.end)
    return;
  *map = last;
  map->path = NULL;
}

bool
binary_path_is_anonymous (const char *path)
{
  static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "anon_inode:" };

  if (path == NULL || path[0] == '\0' || (path[0] == '[' && !g_str_equal (path, VDSO_PATH)))
    return true;
  for (size_t i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (path, prefixes[i]))
      return true;
  return false;
}

bool
binary_path_may_be_anonymous (const char *path)
{
  return binary_path_is_anonymous (path) || g_str_has_prefix (path, MEMFD_PREFIX);
}

/* Each ELF segment may have its own bias, so a hole's file offset is known only if both neighbours agree. */
bool
maps_restore_moved_text (const EventMap *below, EventMap *map, const EventMap *above)
{
  const uint64_t start = map->start;
  const uint64_t end = map->end;

  if (below->end != start || maps_get_bias (below) != maps_get_bias (above) || below->inode != above->inode ||
      !g_str_equal (below->path, above->path) || binary_path_may_be_anonymous (below->path) ||
      !binary_path_may_be_anonymous (map->path))
    return false;
  *map = *below;
  map->start = start;
  map->end = end;
  map->offset = start - maps_get_bias (below);
  return true;
}

/* Memory mappings, as /proc/PID/maps lists them. Any thread may call these, and none of them allocates. */
#pragma once

#include "lib/event.h"

#define DELETED_SUFFIX " (deleted)"
#define MEMFD_PREFIX "/memfd:"
#define VDSO_PATH "[vdso]"

typedef enum
{
  MAPS_EXECUTABLE = 1 << 0,
} MapsFlags;

/* Parses "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". The path points into `line`. A line that ends before
 * its permissions has no flags. */
MapsFlags maps_parse_line (char *line, EventMap *map);

/* Finds the mapping at `address` in the maps file `path`. `map->path` is NULL. All zeros if there is none. */
void maps_find (const char *path, uint64_t address, EventMap *map);

/* Whether a mapping of this path, which may be NULL, has no binary behind it. */
bool binary_path_is_anonymous (const char *path);

/* The same, or a memfd, which may hold either a binary or a JIT's code. */
bool binary_path_may_be_anonymous (const char *path);

/* To get huge pages, some loaders replace a file's code with an anonymous copy. If `map` is anonymous and
 * fills a hole between two mappings of one file, this makes it map that file, sharing `below`'s path. */
bool maps_restore_moved_text (const EventMap *below, EventMap *map, const EventMap *above);

/* The address at which the start of the file would be. */
static inline uint64_t
maps_get_bias (const EventMap *map)
{
  return map->start - map->offset;
}

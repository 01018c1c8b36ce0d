#include "lib/symbols/moved-text.h"

#include "lib/os/maps.h"
#include "lib/symbols/elf-file.h"

static bool
is_still_loaded (const EventMap *file, uint64_t address, const ProcDir *proc, int32_t pid)
{
  g_autoptr (GArray) maps = proc_dir_read_maps (proc, pid);

  for (guint i = 0; i < maps->len; i++)
    {
      const EventMap *map = &g_array_index (maps, EventMap, i);

      if (address >= map->start && address < map->end)
        return maps_get_bias (map) == maps_get_bias (file) && g_str_equal (map->path, file->path);
    }
  return false;
}

/* dlclose() causes no event, and a JIT may then reuse the library's addresses. So check in /proc that a
 * library is still loaded; an executable always is. */
bool
moved_text_is_announced (AddressSpace *space, const EventMap *map, const ProcDir *proc, int32_t pid)
{
  Binary *binary;
  const EventMap *file = binary_path_may_be_anonymous (map->path)
                             ? address_space_find_file (space, map->start, map->end, &binary)
                             : NULL;
  g_autoptr (ElfFile) elf = file != NULL ? elf_file_open (binary) : NULL;

  if (elf == NULL)
    return false;

  const uint64_t start = MAX (map->start, file->start);

  /* A file's first mapping may reach over its data, where a JIT can have a buffer. */
  return elf_file_holds_code (elf, start - maps_get_bias (file), map->end - start) &&
         (elf_file_is_program (elf) || (proc != NULL && is_still_loaded (file, start, proc, pid)));
}

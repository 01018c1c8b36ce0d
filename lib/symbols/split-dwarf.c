#include "lib/symbols/split-dwarf.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/symbols/elf-file.h"
#include "lib/symbols/file-access.h"

static const char *
get_text (Dwarf_Die *die, unsigned name)
{
  Dwarf_Attribute attribute;

  return dwarf_formstring (dwarf_attr (die, name, &attribute));
}

static char *
resolve (const char *directory, const char *path)
{
  return g_path_is_absolute (path) ? g_strdup (path) : g_build_filename (directory, path, NULL);
}

/* Takes `path`. */
static bool
is_absent_or_safe (char *path)
{
  g_autofree char *owned = path;
  g_autoptr (ElfFile) file = elf_file_new_for_fd (file_open_regular (owned, 0));

  return file != NULL ? elf_file_is_safe_for_libdw (file) : access (owned, F_OK) != 0;
}

/* libdw accepts no file descriptor here. It opens these paths itself, even FIFOs or devices, so check
 * first. */
static bool
are_candidates_safe (Dwarf_Die *skeleton, const char *path)
{
  const char *name =
      get_text (skeleton, dwarf_hasattr (skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  const char *build_directory = get_text (skeleton, DW_AT_comp_dir);
  g_autofree char *directory = g_path_get_dirname (path);
  g_autofree char *built_in = resolve (directory, build_directory != NULL ? build_directory : ".");

  return name != NULL && is_absent_or_safe (resolve (directory, name)) &&
         is_absent_or_safe (resolve (built_in, name)) && is_absent_or_safe (g_strconcat (path, ".dwp", NULL));
}

/* libdw maps the file, so truncating it later would raise SIGBUS. Replace the mapping with a copy. */
static bool
replace_by_copy (void *mapped, size_t size)
{
  /* cppcheck-suppress invalidFunctionArg ; -1 is right for anonymous memory */
  void *copy = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (copy == MAP_FAILED)
    return false;
  memcpy (copy, mapped, size);
  if (mremap (copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapped) != MAP_FAILED)
    return true;
  munmap (copy, size);
  return false;
}

bool
split_dwarf_find_unit (SplitDwarf *self, Dwarf_Die *skeleton, Dwarf_Die *unit, uint64_t *n_bytes)
{
  if (self->path == NULL || !are_candidates_safe (skeleton, self->path) ||
      dwarf_cu_info (skeleton->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL) != 0 || unit->cu == NULL)
    return false;

  Elf *elf = dwarf_getelf (dwarf_cu_getdwarf (unit->cu));
  size_t size;
  char *bytes = elf_rawfile (elf, &size);

  if (g_hash_table_contains (self->copied, elf))
    return true;
  if (bytes == NULL || !replace_by_copy (bytes, size))
    return false;
  elf_end_dwarf_strings (elf);
  g_hash_table_add (self->copied, elf);
  *n_bytes += size;
  return true;
}

#include "lib/symbols/debug-file.h"

#include <unistd.h>
#include <zlib.h>
#ifdef HAVE_LZMA
#include <lzma.h>
#endif

#include "lib/symbols/binary-private.h"

#define DEBUG_DIR "/usr/lib/debug"

/* The candidate paths of a file, and how to verify it. */
typedef struct
{
  BuildId build_id;
  uint32_t crc;     /* used if there is no build id */
  bool needs_names; /* a link may lead back to the stripped binary, whose id is the same */
  GPtrArray *paths;
} Wanted;

static Wanted
wanted_init (const BuildId *id, GPtrArray *paths)
{
  const Wanted self = { .build_id = *id, .paths = paths };
  char *path = binary_search_get_id_path (DEBUG_DIR, id, ".debug");

  if (path != NULL)
    g_ptr_array_add (self.paths, path);
  return self;
}

static uint32_t
compute_crc (int fd)
{
  uint8_t block[64 << 10];
  uLong crc = 0;
  ssize_t size;

  for (off_t at = 0; (size = pread (fd, block, sizeof block, at)) > 0; at += size)
    crc = crc32 (crc, block, (uInt) size);
  return (uint32_t) crc;
}

static ElfFile *
try_file (const Wanted *wanted, const char *root, const char *path)
{
  g_autofree char *resolved = file_resolve_in_root (root, path);
  const int fd = file_open_regular (resolved, 0);
  g_autoptr (ElfFile) file = elf_file_new_for_fd (fd);

  if (file == NULL ||
      (wanted->needs_names && !elf_file_has_dwarf (file) && !elf_file_has_section (file, ".symtab")))
    return NULL;

  const BuildId id = elf_file_read_build_id (file);

  if (wanted->build_id.size > 0 ? !build_id_matches (&id, &wanted->build_id)
                                : compute_crc (fd) != wanted->crc)
    return NULL;
  return g_steal_pointer (&file);
}

/* The build id or CRC verifies the file, so any root directory will do. A file with only a symbol table is
 * used if no candidate has DWARF. */
static ElfFile *
find_wanted (Binary *binary, const Wanted *wanted)
{
  const char *const roots[] = { binary_get_root (binary), binary_get_search (binary)->sysroot, NULL };
  g_autoptr (ElfFile) fallback = NULL;

  for (size_t r = 0; r < G_N_ELEMENTS (roots); r++)
    {
      if (r + 1 < G_N_ELEMENTS (roots) && (roots[r] == NULL || roots[r] == roots[r + 1]))
        continue;
      for (guint i = 0; i < wanted->paths->len; i++)
        {
          g_autoptr (ElfFile) file = try_file (wanted, roots[r], wanted->paths->pdata[i]);

          if (file != NULL && (!wanted->needs_names || elf_file_has_dwarf (file)))
            return g_steal_pointer (&file);
          if (fallback == NULL)
            fallback = g_steal_pointer (&file);
        }
    }
  return g_steal_pointer (&fallback);
}

static Cursor
read_link (ElfFile *file, const char *section_name)
{
  GElf_Shdr header;

  return elf_file_read_bytes (file, elf_file_find_section (file, section_name, &header));
}

static void
add_linked_paths (Wanted *wanted, const char *binary_path, ElfFile *file)
{
  g_autofree char *directory = g_path_get_dirname (binary_path);
  Cursor link = read_link (file, ".gnu_debuglink");
  const char *name = cursor_string (&link);

  cursor_bytes (&link, 3 - strlen (name) % 4);
  wanted->crc = cursor_u32 (&link);
  if (link.failed)
    return;
  g_ptr_array_add (wanted->paths, g_build_filename (directory, name, NULL));
  g_ptr_array_add (wanted->paths, g_build_filename (directory, ".debug", name, NULL));
  g_ptr_array_add (wanted->paths, g_build_filename (DEBUG_DIR, directory, name, NULL));
}

ElfFile *
debug_file_open (Binary *binary, ElfFile *file)
{
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  Wanted wanted = wanted_init (binary_get_build_id (binary), paths);
  const char *adopted = binary_get_adopted_debug_file (binary);

  wanted.needs_names = true;
  add_linked_paths (&wanted, binary_get_path (binary), file);
  if (adopted != NULL)
    g_ptr_array_add (wanted.paths, g_strdup (adopted));

  ElfFile *debug = find_wanted (binary, &wanted);

  if (debug != NULL)
    elf_file_copy_segments (debug, file);
  return debug;
}

const char *
debug_file_read_shared_link (ElfFile *debug, BuildId *id)
{
  Cursor link = read_link (debug, ".gnu_debugaltlink");
  const char *path = cursor_string (&link);

  *id = build_id_from_bytes (link.at, cursor_remaining (&link));
  return path;
}

/* A relative link is relative to the debug file's directory, so try each likely directory. */
static void
add_relative_paths (Wanted *wanted, const char *binary_path, const char *link)
{
  g_autofree char *directory = g_path_get_dirname (binary_path);
  g_autofree char *name = g_path_get_basename (link);

  g_ptr_array_add (wanted->paths, g_build_filename (directory, link, NULL));
  g_ptr_array_add (wanted->paths, g_build_filename (directory, ".debug", link, NULL));
  g_ptr_array_add (wanted->paths, g_build_filename (DEBUG_DIR, ".dwz", name, NULL));
}

ElfFile *
debug_file_open_shared (Binary *binary, ElfFile *debug)
{
  BuildId id;
  const char *link = debug_file_read_shared_link (debug, &id);

  if (id.size == 0)
    return NULL;

  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  Wanted wanted = wanted_init (&id, paths);
  const char *adopted = binary_get_adopted_debug_file (binary);

  if (g_path_is_absolute (link))
    g_ptr_array_add (wanted.paths, g_strdup (link));
  else
    add_relative_paths (&wanted, binary_get_path (binary), link);

  /* debuginfod's cache holds each file as ID/debuginfo. */
  if (adopted != NULL)
    {
      g_autofree char *entry = g_path_get_dirname (adopted);
      g_autofree char *hex = build_id_to_hex (&id);

      g_ptr_array_add (wanted.paths, g_build_filename (entry, "..", hex, "debuginfo", NULL));
    }
  return find_wanted (binary, &wanted);
}

#ifdef HAVE_LZMA

enum
{
  MAX_MINI_INFLATION = 64, /* symbol tables shrink about tenfold */
  MAX_MINI_BYTES = 256 << 20,
};

bool
debug_file_has_mini (const ElfFile *file)
{
  return elf_file_has_section (file, ".gnu_debugdata");
}

ElfFile *
debug_file_open_mini (ElfFile *file)
{
  const Cursor packed = read_link (file, ".gnu_debugdata");
  const size_t packed_size = cursor_remaining (&packed);

  /* Allocate for the worst case: untouched pages cost no memory. */
  const size_t capacity = MIN ((uint64_t) packed_size * MAX_MINI_INFLATION + (1 << 20), MAX_MINI_BYTES);
  g_autofree uint8_t *bytes = packed_size > 0 ? g_try_malloc (capacity) : NULL;
  uint64_t memory_limit = MAX_MINI_BYTES;
  size_t n_read = 0;
  size_t size = 0;

  if (bytes == NULL || lzma_stream_buffer_decode (&memory_limit, 0, NULL, packed.at, &n_read, packed_size,
                                                  bytes, &size, capacity) != LZMA_OK)
    return NULL;
  return elf_file_new_for_bytes (g_realloc (g_steal_pointer (&bytes), size), size);
}

#else

bool
debug_file_has_mini (G_GNUC_UNUSED const ElfFile *file)
{
  return false;
}

ElfFile *
debug_file_open_mini (G_GNUC_UNUSED ElfFile *file)
{
  return NULL;
}

#endif

#include "lib/runtimes/finder.h"

#include "lib/util/id-map.h"

enum
{
  MAX_PROCESSES = 512, /* each has its caches of names; the one that was sampled longest ago goes first */
  MAX_FILES = 4096,
  N_PLAIN_LAYOUTS = 4096,
};

static const RuntimeClass *const classes[] = {
  &runtime_python,
  &runtime_v8,
};

/* The result of examining a file. It is reference-counted. */
typedef struct
{
  RuntimeFile file;      /* without a class if it holds no runtime, and without data if that is refused */
  uint64_t code_address; /* the address that offset 0 would have in its executable segment */
} ExaminedFile;

typedef struct
{
  GList link;
  int32_t pid;
  int64_t start_ns;
  uint64_t layout_id;
  Runtime *runtime;
  bool is_open;
} KnownProcess;

struct RuntimeFinder
{
  EventSink notes;
  ProcessMemory *memory;
  GHashTable *files;     /* of ExaminedFile, by inode, build id and path */
  GHashTable *processes; /* of KnownProcess, by pid */
  GQueue by_age;
  uint64_t plain_layouts[N_PLAIN_LAYOUTS]; /* the layout ids of processes that have no runtime */
};

/* Files */

static void
examined_file_clear (gpointer data)
{
  RuntimeFile *file = data;

  g_free (file->path);
  g_clear_pointer (&file->symbols, g_hash_table_unref);
  g_free (file->data);
}

static void
examined_file_release (gpointer file)
{
  g_rc_box_release_full (file, examined_file_clear);
}

static void
look_for_marker (const char *name, const GElf_Sym *symbol G_GNUC_UNUSED, gpointer data)
{
  for (size_t i = 0; i < G_N_ELEMENTS (classes); i++)
    if (g_str_equal (name, classes[i]->marker))
      ((RuntimeFile *) data)->class = classes[i];
}

static void
keep_symbol (const char *name, const GElf_Sym *symbol, gpointer data)
{
  const RuntimeFile *file = data;
  const RuntimeSymbol kept = { symbol->st_value, symbol->st_size };

  for (const char *const *prefix = file->class->symbol_prefixes; *prefix != NULL; prefix++)
    if (name[0] == (*prefix)[0] && g_str_has_prefix (name, *prefix))
      g_hash_table_insert (file->symbols, g_strdup (name), g_memdup2 (&kept, sizeof kept));
}

static ExaminedFile *
examine (RuntimeFinder *self, const EventMap *map, Binary *binary)
{
  g_autoptr (ElfFile) elf = elf_file_open (binary);
  g_autoptr (GError) error = NULL;
  ExaminedFile *examined = g_rc_box_new0 (ExaminedFile);
  RuntimeFile *file = &examined->file;

  if (elf != NULL && gelf_getclass (elf_file_get_elf (elf)) == ELFCLASS64)
    elf_file_list_symbols (elf, ".dynsym", look_for_marker, file);
  if (file->class == NULL)
    return examined;
  for (const GElf_Phdr *segment = NULL; elf_file_next_segment (elf, PT_LOAD, &segment);)
    if ((segment->p_flags & PF_X) != 0 && map->offset < segment->p_offset + segment->p_filesz)
      {
        examined->code_address = segment->p_vaddr - segment->p_offset;
        break;
      }
  file->path = g_strdup (map->path);
  file->symbols = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  elf_file_list_symbols (elf, ".symtab", keep_symbol, file);
  elf_file_list_symbols (elf, ".dynsym", keep_symbol, file);
  file->data = file->class->examine (file, elf, &error);
  if (file->data == NULL)
    event_emit_note (&self->notes, "%s has only its native frames: %s.", map->path, error->message);
  return examined;
}

static bool
has_name_of_runtime (const char *path)
{
  const char *slash = strrchr (path, '/');

  for (size_t i = 0; slash != NULL && i < G_N_ELEMENTS (classes); i++)
    if (g_str_has_prefix (slash + 1, classes[i]->library))
      return true;
  return false;
}

static const ExaminedFile *
get_file (RuntimeFinder *self, const EventMap *map, Binary *binary)
{
  const BuildId *build_id = binary_get_build_id (binary);
  uint64_t key = hash_bytes (hash_u64 (map->device) + map->inode, map->path, strlen (map->path));

  key = hash_bytes (key, build_id->bytes, build_id->size);

  ExaminedFile *file = g_hash_table_lookup (self->files, &key);

  if (file != NULL)
    return file;
  if (g_hash_table_size (self->files) == MAX_FILES)
    g_hash_table_remove_all (self->files);
  file = examine (self, map, binary);
  g_hash_table_insert (self->files, g_memdup2 (&key, sizeof key), file);
  return file;
}

/* Sets `file` and `bias`. An executable is the lowest mapping of a file, and the others are judged by name.
 */
static bool
search_mappings (RuntimeFinder *self, AddressSpace *space, Runtime *found)
{
  bool is_first = true;
  const EventMap *map;
  Binary *binary;

  for (uint64_t at = 0; (map = address_space_find_next (space, at)) != NULL; at = map->end)
    {
      if (map->inode == 0 && map->build_id.size == 0)
        continue;
      if ((is_first || has_name_of_runtime (map->path)) &&
          address_space_find_file (space, map->start, map->end, &binary) != NULL)
        {
          const ExaminedFile *examined = get_file (self, map, binary);

          if (examined->file.data != NULL)
            {
              binary_set_plumbing_test (binary, examined->file.class->is_plumbing);
              found->file = &examined->file;
              found->bias = map->start - map->offset - examined->code_address;
              return true;
            }
        }
      is_first = false;
    }
  return false;
}

/* Processes */

static void
known_process_free (gpointer data)
{
  KnownProcess *known = data;

  known->runtime->file->class->close (known->runtime);
  examined_file_release ((gpointer) known->runtime->file);
  g_free (known->runtime);
  g_free (known);
}

static void
forget (RuntimeFinder *self, KnownProcess *known)
{
  g_queue_unlink (&self->by_age, &known->link);
  g_hash_table_remove (self->processes, GINT_TO_POINTER (known->pid));
}

static KnownProcess *
remember (RuntimeFinder *self, const Process *process, const Runtime *found)
{
  KnownProcess *known = g_new (KnownProcess, 1);

  if (self->by_age.length == MAX_PROCESSES)
    forget (self, self->by_age.tail->data);
  *known = (KnownProcess){
    { .data = known }, process->pid, process->start_ns, .runtime = g_malloc0 (found->file->class->size)
  };
  *known->runtime = *found;
  g_rc_box_acquire ((gpointer) found->file);
  g_queue_push_head_link (&self->by_age, &known->link);
  g_hash_table_insert (self->processes, GINT_TO_POINTER (process->pid), known);
  return known;
}

/* After a change of the mappings. NULL if the process has no runtime. */
static KnownProcess *
search_again (RuntimeFinder *self, const Process *process, KnownProcess *known)
{
  Runtime found = { .memory = self->memory };
  const bool is_found = search_mappings (self, process->space, &found);

  if (known != NULL && known->start_ns == process->start_ns && known->runtime->file == found.file &&
      known->runtime->bias == found.bias)
    return known;
  if (known != NULL)
    forget (self, known);
  return is_found ? remember (self, process, &found) : NULL;
}

RuntimeFinder *
runtime_finder_new (EventSink notes)
{
  RuntimeFinder *self = g_new0 (RuntimeFinder, 1);

  self->notes = notes;
  self->memory = process_memory_new ();
  self->files = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, examined_file_release);
  self->processes = g_hash_table_new_full (NULL, NULL, NULL, known_process_free);
  return self;
}

void
runtime_finder_free (RuntimeFinder *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->files);
  process_memory_free (self->memory);
  g_free (self);
}

Runtime *
runtime_finder_find (RuntimeFinder *self, const Thread *thread)
{
  const Process *process = thread->process;
  const uint64_t layout_id = address_space_get_layout_id (process->space);
  uint64_t *plain_layout = &self->plain_layouts[layout_id % N_PLAIN_LAYOUTS];

  if (G_LIKELY (*plain_layout == layout_id))
    return NULL;

  KnownProcess *known = g_hash_table_lookup (self->processes, GINT_TO_POINTER (process->pid));

  if (known == NULL || known->layout_id != layout_id)
    known = search_again (self, process, known);
  if (known == NULL)
    {
      *plain_layout = layout_id;
      return NULL;
    }
  known->layout_id = layout_id;
  g_queue_unlink (&self->by_age, &known->link);
  g_queue_push_head_link (&self->by_age, &known->link);
  process_memory_begin (self->memory, process->pid, thread->tid);
  known->is_open = known->is_open || known->runtime->file->class->open (known->runtime);
  return known->is_open ? known->runtime : NULL;
}

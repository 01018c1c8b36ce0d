#include "lib/symbols/kallsyms.h"

#include <stdatomic.h>

#include "lib/os/input.h"
#include "lib/os/thread.h"
#include "lib/symbols/kallsyms-line.h"
#include "lib/util/sort.h"

#define PADDING_PREFIX "__pfx_"

enum
{
  MAX_SYMBOL_BYTES = 1 << 20, /* kallsyms gives no sizes */
  MAX_CORE_NAME_BYTES = 1 << 30,
};

/* Small, since a kernel has a hundred thousand and a profile needs a few hundred. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t start;
  uint32_t name; /* an offset in `core_names` */
} CoreSymbol;

struct Kallsyms
{
  const char *path;
  const char *anchor;
  bool is_live;
  bool skips_core;

  pthread_mutex_t lock; /* held while the rest is read */
  atomic_bool is_read;
  GArray *core; /* CoreSymbol, sorted, with aliases in the order of the list */
  GByteArray *core_names;
  GStringChunk *loaded_text;
  KallsymsContents contents;
};

Kallsyms *
kallsyms_new (const char *path, const char *anchor, bool is_live)
{
  Kallsyms *self = g_new (Kallsyms, 1);

  *self = (Kallsyms){
    .path = path,
    .anchor = anchor,
    .is_live = is_live,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .core = g_array_new (FALSE, FALSE, sizeof (CoreSymbol)),
    .core_names = g_byte_array_new (),
    .loaded_text = g_string_chunk_new (64 << 10),
    .contents.loaded = g_array_new (FALSE, FALSE, sizeof (TableSymbol)),
  };
  return self;
}

Kallsyms *
kallsyms_new_for_modules (const char *path)
{
  Kallsyms *self = kallsyms_new (path, NULL, false);

  self->skips_core = true;
  return self;
}

void
kallsyms_free (Kallsyms *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->core);
  g_byte_array_unref (self->core_names);
  g_string_chunk_free (self->loaded_text);
  g_array_unref (self->contents.loaded);
  g_free (self->contents.module_list);
  g_free (self);
}

/* Half of a kernel's symbols may mark the padding before a function, and are called after it. */
static bool
is_padding_of (const Kallsyms *self, const Cursor *name)
{
  const size_t length = cursor_remaining (name);
  const uint32_t last =
      self->core->len > 0 ? g_array_index (self->core, CoreSymbol, self->core->len - 1).name : 0;

  return self->core_names->len - last == strlen (PADDING_PREFIX) + length + 1 &&
         memcmp (self->core_names->data + last + strlen (PADDING_PREFIX), name->at, length) == 0;
}

static void
add_core_symbol (Kallsyms *self, uint64_t start, const Cursor *name)
{
  GByteArray *names = self->core_names;
  const size_t size = cursor_remaining (name) + 1;

  if (names->len > MAX_CORE_NAME_BYTES)
    return;
  if (!is_padding_of (self, name))
    {
      g_byte_array_set_size (names, names->len + size);
      memcpy (names->data + names->len - size, name->at, size - 1);
      names->data[names->len - 1] = '\0';
    }
  g_array_append_vals (self->core, &(CoreSymbol){ .start = start, .name = names->len - size }, 1);
}

static const char *
keep_field (Kallsyms *self, const Cursor *field)
{
  return g_string_chunk_insert_len (self->loaded_text, (const char *) field->at,
                                    (gssize) cursor_remaining (field));
}

static bool
field_equals (const Cursor *field, const char *text)
{
  return strlen (text) == cursor_remaining (field) && memcmp (text, field->at, strlen (text)) == 0;
}

static void
read_line (const char *text, size_t length, gpointer data)
{
  Kallsyms *self = data;
  KallsymsLine line;

  if (!kallsyms_line_parse (text, length, &line))
    return;

  const bool in_module = cursor_remaining (&line.module) > 0;

  if (self->anchor != NULL && self->contents.anchor_address == 0 && !in_module &&
      field_equals (&line.name, self->anchor))
    self->contents.anchor_address = line.start;
  if (line.is_code && in_module)
    {
      const TableSymbol symbol = { .start = line.start,
                                   .name = keep_field (self, &line.name),
                                   .module = keep_field (self, &line.module) };

      g_array_append_val (self->contents.loaded, symbol);
    }
  else if (line.is_code && !self->skips_core)
    add_core_symbol (self, line.start, &line.name);
}

/* The other columns of /proc/modules change whenever a module is used. */
char *
kallsyms_read_module_list (void)
{
  g_autofree char *text = NULL;
  GString *list = g_string_new (NULL);

  if (g_file_get_contents ("/proc/modules", &text, NULL, NULL))
    {
      g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

      for (char **line = lines; *line != NULL; line++)
        {
          const char *address = strstr (*line, " 0x");

          g_string_append_printf (list, "%.*s%s\n", (int) strcspn (*line, " "), *line,
                                  address != NULL ? address : "");
        }
    }
  return g_string_free (list, FALSE);
}

static void
read_once (Kallsyms *self)
{
  if (self->is_read)
    return;

  HOLD_LOCK (&self->lock);
  if (self->is_read)
    return;

  g_autoptr (Input) input = self->path != NULL ? input_open (self->path, NULL, NULL) : NULL;

  if (self->is_live)
    self->contents.module_list = kallsyms_read_module_list ();
  if (input != NULL)
    input_read_lines (input, read_line, self, NULL, NULL);
  sort_by_leading_u64 (self->core);
  table_symbols_close_gaps (self->contents.loaded, MAX_SYMBOL_BYTES);
  self->contents.has_functions = self->core->len > 0;
  self->is_read = true;
}

const KallsymsContents *
kallsyms_get_contents (Kallsyms *self)
{
  read_once (self);
  return &self->contents;
}

static uint64_t
get_core_start (const Kallsyms *self, guint index)
{
  return g_array_index (self->core, CoreSymbol, index).start;
}

static const char *
get_core_name (const Kallsyms *self, guint index)
{
  return (const char *) self->core_names->data + g_array_index (self->core, CoreSymbol, index).name;
}

/* Of the aliases from `first` up to `end`, the first that names a function, if any does. */
static const char *
choose_alias (const Kallsyms *self, guint first, guint end)
{
  for (guint i = first; end - first > 1 && i < end; i++)
    if (!symbol_is_section_marker (get_core_name (self, i)))
      return get_core_name (self, i);
  return get_core_name (self, first);
}

bool
kallsyms_lookup (Kallsyms *self, uint64_t address, guint *hint, TableSymbol *symbol)
{
  read_once (self);

  const guint n_below = sorted_count_near (self->core, address, hint);

  if (n_below == 0 || address - get_core_start (self, n_below - 1) >= MAX_SYMBOL_BYTES)
    return false;
  symbol->start = get_core_start (self, n_below - 1);
  symbol->name = choose_alias (self, sorted_count_near (self->core, symbol->start - 1, hint), n_below);
  return true;
}

KernelRanges
kallsyms_find_functions (Kallsyms *self, const char *const *prefixes)
{
  KernelRanges found = { 0 };

  read_once (self);
  for (const char *const *prefix = prefixes; *prefix != NULL; prefix++)
    for (guint i = 0; i < self->core->len && found.n_ranges < MAX_KERNEL_RANGES; i++)
      if (g_str_has_prefix (get_core_name (self, i), *prefix))
        {
          const uint64_t start = get_core_start (self, i);
          const guint next = sorted_count_up_to (self->core, start);

          found.starts[found.n_ranges] = start;
          found.ends[found.n_ranges++] = next < self->core->len ? get_core_start (self, next) : start;
        }
  return found;
}

bool
kernel_ranges_contain (const KernelRanges *self, uint64_t address)
{
  for (uint32_t i = 0; i < self->n_ranges; i++)
    if (address >= self->starts[i] && address < self->ends[i])
      return true;
  return false;
}

typedef struct
{
  const char *const *names;
  size_t best; /* the index of the earliest name that has been found */
  uint64_t address;
  bool is_done;
} Search;

static void
seek_in_line (const char *text, size_t length, gpointer data)
{
  Search *search = data;
  KallsymsLine line;

  if (!kallsyms_line_split (text, length, &line) || !line.is_code)
    return;
  for (size_t i = 0; i < search->best; i++)
    if (field_equals (&line.name, search->names[i]))
      *search = (Search){ search->names, i, line.start, .is_done = i == 0 };
}

bool
kallsyms_seek (const char *const *names, size_t n_names, size_t *index, uint64_t *address, GError **error)
{
  g_autoptr (Input) input = input_open (KALLSYMS_PATH, NULL, error);
  Search search = { .names = names, .best = n_names };

  if (input == NULL || !input_read_lines (input, seek_in_line, &search, &search.is_done, error))
    return false;
  *index = search.best;
  *address = search.address;
  return true;
}

#include "lib/symbols/kernel-symbols.h"

#include <elf.h>
#include <sys/utsname.h>

#include "lib/os/thread.h"
#include "lib/util/cursor.h"

struct KernelSymbols
{
  KernelSource source;
  Kallsyms *list; /* `source.shared`, or else its own */
  bool has_core;  /* the list has the functions of the recorded kernel */
  guint hint;
  uint64_t shift;     /* from a recorded address to the list's */
  SymbolTable loaded; /* modules and BPF programs */
  TableSymbol found;

  /* What tells when a live source is worth reading again, which takes the kernel 50 ms or more. */
  char *module_list;
  bool met_module;
  bool met_unknown; /* an address that a new BPF program may hold */
  int64_t next_search_ns;
  int64_t search_pause_ns;
};

static BuildId
read_our_build_id (void)
{
  g_autofree char *bytes = NULL;
  gsize size = 0;

  g_file_get_contents ("/sys/kernel/notes", &bytes, &size, NULL);
  for (Cursor notes = cursor_init (bytes, size, G_BYTE_ORDER); cursor_remaining (&notes) > 0;)
    {
      const uint64_t name_size = cursor_u32 (&notes);
      const uint64_t value_size = cursor_u32 (&notes);
      const uint32_t type = cursor_u32 (&notes);
      Cursor name = cursor_slice (&notes, (name_size + 3) / 4 * 4);
      const uint8_t *value = cursor_bytes (&notes, (value_size + 3) / 4 * 4);

      if (!notes.failed && type == NT_GNU_BUILD_ID && g_str_equal (cursor_string (&name), ELF_NOTE_GNU))
        return build_id_from_bytes (value, value_size);
    }
  return (BuildId){ 0 };
}

KernelMatch
kernel_identity_match (const KernelIdentity *identity)
{
  const BuildId id = read_our_build_id ();
  struct utsname ours;

  if (uname (&ours) != 0)
    return KERNEL_OTHER;

  const bool same_host = g_strcmp0 (identity->hostname, ours.nodename) == 0;

  if (identity->build_id.size == 0 || id.size == 0)
    return same_host && g_strcmp0 (identity->release, ours.release) == 0 ? KERNEL_THIS_MACHINE : KERNEL_OTHER;
  if (!build_id_matches (&identity->build_id, &id))
    return KERNEL_OTHER;
  return same_host ? KERNEL_THIS_MACHINE : KERNEL_SAME_BUILD;
}

KernelSource
kernel_source_choose (const BinarySearch *search, const KernelIdentity *identity, KernelMatch match)
{
  KernelSource source = { .path = search->kallsyms, .has_modules = true };

  if (identity != NULL && identity->anchor_address != 0)
    {
      source.anchor = identity->anchor;
      source.anchor_address = identity->anchor_address;
    }
  if (source.path == NULL && search->is_live)
    {
      source.path = KALLSYMS_PATH;
      source.shared = search->running_kernel;
    }
  if (source.path == NULL && match != KERNEL_OTHER && source.anchor != NULL)
    {
      source.path = KALLSYMS_PATH;
      source.is_borrowed = true;
      source.has_modules = match == KERNEL_THIS_MACHINE;
    }
  source.is_live = search->is_live;
  return source;
}

/* Symbols that have gone stay in the table, for the samples that were taken in them. */
static bool
take_loaded_symbols (KernelSymbols *self, const GArray *loaded)
{
  g_autoptr (GArray) news = g_array_new (FALSE, FALSE, sizeof (TableSymbol));

  for (guint i = 0; i < loaded->len; i++)
    {
      TableSymbol symbol = g_array_index (loaded, TableSymbol, i);
      const TableSymbol *known = symbol_table_lookup (&self->loaded, symbol.start);

      if (known != NULL && known->start == symbol.start && g_str_equal (known->name, symbol.name))
        continue;
      symbol.name = symbol_table_keep_text (&self->loaded, symbol.name, strlen (symbol.name));
      symbol.module = symbol_table_keep_text (&self->loaded, symbol.module, strlen (symbol.module));
      g_array_append_val (news, symbol);
    }
  for (guint i = 0; i < news->len; i++)
    symbol_table_add (&self->loaded, &g_array_index (news, TableSymbol, i));
  return news->len > 0;
}

KernelSymbols *
kernel_symbols_new (const KernelSource *source)
{
  KernelSymbols *self = g_new0 (KernelSymbols, 1);

  self->source = *source;
  self->list =
      source->shared != NULL ? source->shared : kallsyms_new (source->path, source->anchor, source->is_live);
  self->search_pause_ns = NS_PER_SECOND;

  const KallsymsContents *contents = kallsyms_get_contents (self->list);

  self->module_list = g_strdup (contents->module_list);
  if (contents->anchor_address != 0)
    self->shift = contents->anchor_address - source->anchor_address;
  else if (source->is_borrowed)
    return self;
  self->has_core = contents->has_functions;

  /* A kernel that has moved is of another boot, whose modules lay elsewhere. */
  if (source->has_modules && self->shift == 0)
    take_loaded_symbols (self, contents->loaded);
  return self;
}

void
kernel_symbols_free (KernelSymbols *self)
{
  if (self == NULL)
    return;
  if (self->source.shared == NULL)
    kallsyms_free (self->list);
  symbol_table_clear (&self->loaded);
  g_free (self->module_list);
  g_free (self);
}

static const TableSymbol *
find_core_symbol (KernelSymbols *self, uint64_t address)
{
  if (!self->has_core || !kallsyms_lookup (self->list, address + self->shift, &self->hint, &self->found))
    return NULL;
  self->found.start -= self->shift;
  return &self->found;
}

const TableSymbol *
kernel_symbols_lookup (KernelSymbols *self, uint64_t address)
{
  const TableSymbol *core = find_core_symbol (self, address);
  const TableSymbol *loaded = symbol_table_lookup (&self->loaded, address);
  const TableSymbol *symbol = loaded != NULL && (core == NULL || loaded->start > core->start) ? loaded : core;

  self->met_module |= symbol == NULL || symbol->module != NULL;
  self->met_unknown |= symbol == NULL || g_strcmp0 (symbol->module, "bpf") == 0;
  return symbol;
}

bool
kernel_symbols_has_names (const KernelSymbols *self)
{
  return self->has_core || self->loaded.symbols != NULL;
}

bool
kernel_symbols_refresh (KernelSymbols *self)
{
  if (!self->source.is_live || !self->met_module || !kernel_symbols_has_names (self))
    return false;

  g_autofree char *module_list = kallsyms_read_module_list ();
  const int64_t now_ns = clock_now_ns ();

  if (g_str_equal (module_list, self->module_list) && !(self->met_unknown && now_ns >= self->next_search_ns))
    return false;
  g_free (self->module_list);
  self->module_list = g_steal_pointer (&module_list);
  self->met_unknown = false;
  self->next_search_ns = now_ns + self->search_pause_ns;
  self->search_pause_ns = MIN (2 * self->search_pause_ns, 16 * NS_PER_SECOND);

  g_autoptr (Kallsyms) list = kallsyms_new_for_modules (self->source.path);

  return take_loaded_symbols (self, kallsyms_get_contents (list)->loaded);
}

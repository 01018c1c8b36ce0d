#include "lib/symbols/elf-symbols.h"

#include <stdlib.h>

#include "lib/symbols/folded-names.h"
#include "lib/util/sort.h"

enum
{
  MAX_TABLES = 6,
  MAX_OVERLAPS = 1024, /* the most symbols that one lookup examines */
  VERSION_HIDDEN = 0x8000,
};

/* A symbol. Kept small, with the name as an offset, since a program may have hundreds of thousands. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t start; /* first, for sorting */
  uint32_t size;  /* up to the end of the section, for a label */
  uint32_t name;
  uint32_t n_back : 22; /* distance to the nearest earlier entry that covers `start`, or 0 */
  uint32_t table : 3;
  uint32_t has_size : 1;
  uint32_t is_exported : 1;
  uint32_t is_local : 1;
  uint32_t is_weak : 1;
  uint32_t is_obsolete : 1;   /* an old version, kept for old programs: cfree beside free */
  uint32_t may_be_folded : 1; /* may be a separate function folded to this address */
} Entry;

typedef struct
{
  const char *name;
  const Entry *entry;
  bool is_obsolete;
} Alias;

struct ElfSymbols
{
  ElfStrings names[MAX_TABLES];
  uint32_t n_tables;
  GArray *entries;
  bool is_sorted;
  bool linker_can_fold;
  GString *room;
  GStringChunk *text;
  IdMap chosen_ids; /* indexes in `chosen`, by start address */
  GArray *chosen;   /* TableSymbol */
};

ElfSymbols *
elf_symbols_new (void)
{
  ElfSymbols *self = g_new0 (ElfSymbols, 1);

  self->entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  self->room = g_string_new (NULL);
  self->text = g_string_chunk_new (16 << 10);
  self->chosen = g_array_new (FALSE, FALSE, sizeof (TableSymbol));
  return self;
}

void
elf_symbols_free (ElfSymbols *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->entries);
  g_string_free (self->room, TRUE);
  g_string_chunk_free (self->text);
  id_map_clear (&self->chosen_ids);
  g_array_unref (self->chosen);
  g_free (self);
}

/* Whether the symbol marks code; if so, `section` is set to the header of its section. `section` and
 * `*section_index` cache that header between calls. */
static bool
is_code (ElfSymbols *self, Elf *elf, const GElf_Sym *symbol, GElf_Shdr *section, size_t *section_index)
{
  const ElfStrings *names = &self->names[self->n_tables];
  const int type = GELF_ST_TYPE (symbol->st_info);

  if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || symbol->st_name == 0 ||
      symbol->st_name >= names->size || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
      (symbol->st_shndx != *section_index &&
       gelf_getshdr (elf_getscn (elf, symbol->st_shndx), section) == NULL))
    return false;
  *section_index = symbol->st_shndx;

  /* Assemblers leave markers such as "$x" and ".L1". */
  return (section->sh_flags & SHF_EXECINSTR) != 0 &&
         (type != STT_NOTYPE ||
          strchr ("$.", elf_strings_get (names, symbol->st_name, self->room)[0]) == NULL);
}

static bool
may_be_folded (const ElfSymbols *self, const GElf_Sym *symbol)
{
  return GELF_ST_TYPE (symbol->st_info) == STT_FUNC && symbol->st_size > 0 &&
         (GELF_ST_BIND (symbol->st_info) == STB_LOCAL || self->linker_can_fold);
}

static void
add_table (ElfSymbols *self, ElfFile *reader, const char *section_name, ElfStrings names)
{
  Elf *elf = elf_file_get_elf (reader);
  const bool is_dynamic = g_str_equal (section_name, ".dynsym");
  GElf_Shdr section;
  Elf_Data *symbols = elf_file_read_section (reader, elf_file_find_section (reader, section_name, &section));
  Elf_Data *versions =
      is_dynamic ? elf_file_read_section (reader, elf_file_find_section (reader, ".gnu.version", &section))
                 : NULL;
  GElf_Ehdr header;
  const uint64_t thumb_bit = gelf_getehdr (elf, &header) != NULL && header.e_machine == EM_ARM;
  size_t section_index = SHN_UNDEF;
  GElf_Sym symbol;

  g_return_if_fail (self->n_tables < MAX_TABLES && !self->is_sorted);

  self->names[self->n_tables] = names;
  for (int i = 0; symbols != NULL && gelf_getsym (symbols, i, &symbol) != NULL; i++)
    {
      if (!is_code (self, elf, &symbol, &section, &section_index))
        continue;

      const uint64_t start = symbol.st_value & ~thumb_bit;
      const uint64_t end = symbol.st_size > 0 ? range_end (start, symbol.st_size)
                                              : range_end (section.sh_addr, section.sh_size);
      GElf_Versym version = 0;

      if (versions != NULL)
        gelf_getversym (versions, i, &version);

      const Entry entry = {
        .start = start,
        .size = end > start ? (uint32_t) MIN (end - start, UINT32_MAX) : 0,
        .name = symbol.st_name,
        .table = self->n_tables,
        .has_size = symbol.st_size > 0,
        .is_exported = is_dynamic,
        .is_local = GELF_ST_BIND (symbol.st_info) == STB_LOCAL,
        .is_weak = GELF_ST_BIND (symbol.st_info) == STB_WEAK,
        .may_be_folded = may_be_folded (self, &symbol),
        .is_obsolete = (version & VERSION_HIDDEN) != 0,
      };

      g_array_append_val (self->entries, entry);
    }
  self->n_tables++;
}

void
elf_symbols_add (ElfSymbols *self, ElfFile *file, ElfFile *reader, Binary *binary)
{
  self->linker_can_fold |= folded_names_linker_can_fold (reader);
  add_table (self, reader, ".symtab", elf_strings_open (file, ".symtab", binary));
  add_table (self, reader, ".dynsym", elf_strings_open (file, ".dynsym", binary));
}

/* The first criterion for choosing among aliases, before their names are compared. Greater is better. */
static uint32_t
get_rank (const Entry *entry)
{
  return entry->has_size << 2 | entry->is_exported << 1 | !entry->is_local;
}

/* The nearest sized entry, at or before `entry`, that contains `address`; or NULL. */
static const Entry *
find_cover (const Entry *entry, uint64_t address)
{
  for (uint32_t i = 0; i < MAX_OVERLAPS; i++, entry -= entry->n_back)
    {
      if (entry->has_size && address - entry->start < entry->size)
        return entry;
      if (entry->n_back == 0)
        break;
    }
  return NULL;
}

/* Sorts the entries. At each address, keeps only the best-ranked aliases and any possibly folded
 * functions. */
static void
sort_entries (ElfSymbols *self)
{
  guint n_kept = 0;

  sort_by_leading_u64 (self->entries);

  Entry *all = (Entry *) self->entries->data;

  for (guint first = 0, end; first < self->entries->len; first = end)
    {
      uint32_t best = 0;

      for (end = first; end < self->entries->len && all[end].start == all[first].start; end++)
        best = MAX (best, get_rank (&all[end]));
      for (guint i = first; i < end; i++)
        if (get_rank (&all[i]) == best || all[i].may_be_folded)
          {
            const Entry *cover = n_kept > 0 ? find_cover (&all[n_kept - 1], all[i].start) : NULL;

            all[n_kept] = all[i];
            all[n_kept].n_back = cover != NULL && &all[n_kept] - cover < 1 << 22 ? &all[n_kept] - cover : 0;
            n_kept++;
          }
    }

  g_autoptr (GArray) unsorted = self->entries;

  self->entries = g_array_append_vals (g_array_sized_new (FALSE, FALSE, sizeof (Entry), n_kept), all, n_kept);
  self->is_sorted = true;
}

static Alias
read_alias (ElfSymbols *self, const Entry *entry)
{
  const char *name = elf_strings_get (&self->names[entry->table], entry->name, self->room);
  const bool is_lasting = name != self->room->str;

  /* glibc's prefix for its internal aliases. */
  if (g_str_has_prefix (name, "__GI_"))
    name += strlen ("__GI_");

  const char *version = memchr (name, '@', strnlen (name, MAX_COPIED_NAME_BYTES));

  return (Alias){
    .name = version == NULL && is_lasting
                ? name
                : g_string_chunk_insert_len (self->text, name, version != NULL ? version - name : -1),
    .entry = entry,
    .is_obsolete = entry->is_obsolete || (version != NULL && version[1] != '@'),
  };
}

/* Negative if `a` is the better name to show: the one more likely to appear in source code. */
static int
compare_aliases (gconstpointer first, gconstpointer second)
{
  const Alias *a = first;
  const Alias *b = second;
  const int differences[] = {
    compare_u64 (get_rank (b->entry), get_rank (a->entry)),     (a->name[0] == '\0') - (b->name[0] == '\0'),
    compare_u64 (strspn (a->name, "_"), strspn (b->name, "_")), a->is_obsolete - b->is_obsolete,
    compare_u64 (strlen (a->name), strlen (b->name)),
  };

  for (size_t i = 0; i < G_N_ELEMENTS (differences); i++)
    if (differences[i] != 0)
      return differences[i];
  return strcmp (a->name, b->name);
}

/* A weak name is an alias in C, but an inline function or a template in C++. */
static bool
is_folded (const Alias *alias, const Alias *best)
{
  return alias->entry->may_be_folded && alias->entry->size == best->entry->size && !alias->is_obsolete &&
         (!alias->entry->is_weak || g_str_has_prefix (alias->name, "_Z"));
}

/* The best of the sorted aliases, or all their names if the code was folded. */
static const char *
choose_name (ElfSymbols *self, const Alias *aliases, guint n_aliases)
{
  const char *names[MAX_OVERLAPS];
  size_t n_names = 0;

  names[n_names++] = aliases[0].name;

  /* If the best symbol cannot be a folded function, the others are only its aliases. */
  for (guint i = 1; i < n_aliases && is_folded (aliases, aliases); i++)
    if (is_folded (&aliases[i], aliases) && !g_str_equal (aliases[i].name, aliases[0].name))
      names[n_names++] = aliases[i].name;

  g_autofree char *joined = n_names > 1 ? folded_names_join (names, n_names) : NULL;

  return joined != NULL ? g_string_chunk_insert (self->text, joined) : names[0];
}

static TableSymbol
choose_alias (ElfSymbols *self, uint64_t start)
{
  const Entry *all = (const Entry *) self->entries->data;
  const guint end = sorted_count_up_to (self->entries, start);
  Alias aliases[MAX_OVERLAPS];
  guint n_aliases = 0;

  do
    aliases[n_aliases] = read_alias (self, &all[end - 1 - n_aliases]);
  while (++n_aliases < MIN (end, MAX_OVERLAPS) && all[end - 1 - n_aliases].start == start);
  qsort (aliases, n_aliases, sizeof *aliases, compare_aliases);
  return (TableSymbol){ .start = start,
                        .end = start + aliases[0].entry->size,
                        .name = choose_name (self, aliases, n_aliases) };
}

/* The symbol that starts at `start`, if it has a name and holds `address`. */
static const TableSymbol *
get_symbol (ElfSymbols *self, uint64_t start, uint64_t address)
{
  uint32_t id = id_map_lookup (&self->chosen_ids, start);

  if (id == ID_NONE)
    {
      const TableSymbol chosen = choose_alias (self, start);

      id = self->chosen->len;
      id_map_insert (&self->chosen_ids, start, id);
      g_array_append_val (self->chosen, chosen);
    }

  const TableSymbol *symbol = &g_array_index (self->chosen, TableSymbol, id);

  return address < symbol->end && symbol->name[0] != '\0' ? symbol : NULL;
}

static const Entry *
find_last_entry (ElfSymbols *self, uint64_t address)
{
  if (!self->is_sorted)
    sort_entries (self);

  const guint n_below = sorted_count_up_to (self->entries, address);

  return n_below > 0 ? &g_array_index (self->entries, Entry, n_below - 1) : NULL;
}

const TableSymbol *
elf_symbols_find_function (ElfSymbols *self, uint64_t address)
{
  const Entry *entry = find_last_entry (self, address);

  for (uint32_t i = 0; i < MAX_OVERLAPS && entry != NULL && (entry = find_cover (entry, address)) != NULL;
       i++)
    {
      const TableSymbol *symbol = get_symbol (self, entry->start, address);

      if (symbol != NULL || entry->n_back == 0)
        return symbol;
      entry -= entry->n_back;
    }
  return NULL;
}

const TableSymbol *
elf_symbols_find_label (ElfSymbols *self, uint64_t address)
{
  const Entry *entry = find_last_entry (self, address);

  return entry != NULL && !entry->has_size ? get_symbol (self, entry->start, address) : NULL;
}

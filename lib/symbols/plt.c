#include "lib/symbols/plt.h"

#include "lib/util/span.h"

/* The stubs, by the slot in the global offset table that each jumps through. Linkers differ in the
 * order and layout of stubs, but not in that jump. */
typedef struct
{
  GArray *symbols; /* TableSymbol */
  IdMap by_slot;
} Stubs;

static bool
find_stubs (ElfFile *file, const char *section_name, Stubs *stubs)
{
  GElf_Shdr header;
  const Elf_Data *data = elf_file_read_section (file, elf_file_find_section (file, section_name, &header));

  if (data == NULL)
    return false;

  const char *first = data->d_buf;
  const size_t stub_size = header.sh_entsize == 8 ? 8 : 16;

  for (size_t at = 0; at + stub_size <= data->d_size; at += stub_size)
    {
      Span code = { first + at, first + at + stub_size };
      int32_t distance;

      span_take (&code, "\xf3\x0f\x1e\xfa");                                      /* endbr64 */
      span_take (&code, "\xf2");                                                  /* bnd */
      if (!span_take (&code, "\xff\x25") || span_length (code) < sizeof distance) /* jmp *slot(%rip) */
        continue;
      memcpy (&distance, code.at, sizeof distance);

      const uint64_t slot = header.sh_addr + (code.at - first) + sizeof distance + GINT32_FROM_LE (distance);
      const TableSymbol stub = { .start = header.sh_addr + at, .end = header.sh_addr + at + stub_size };

      id_map_insert (&stubs->by_slot, slot, stubs->symbols->len);
      g_array_append_val (stubs->symbols, stub);
    }
  return true;
}

typedef struct
{
  Elf_Data *imports;
  ElfStrings import_names;
  GString *room;
  ElfSymbols *functions;
  SymbolTable *named;
} Targets;

static const char *
name_target (const Targets *targets, const GElf_Rela *relocation)
{
  GElf_Sym symbol;

  if (GELF_R_TYPE (relocation->r_info) == R_X86_64_IRELATIVE)
    {
      /* An ifunc of this file: name the stub after its resolver. */
      const TableSymbol *resolver = elf_symbols_find_function (targets->functions, relocation->r_addend);

      return resolver != NULL ? resolver->name : "";
    }
  if (targets->imports == NULL || GELF_R_SYM (relocation->r_info) > INT_MAX ||
      gelf_getsym (targets->imports, (int) GELF_R_SYM (relocation->r_info), &symbol) == NULL)
    return "";
  return elf_strings_get (&targets->import_names, symbol.st_name, targets->room);
}

static void
name_stubs (ElfFile *file, const char *section_name, Stubs *stubs, const Targets *targets)
{
  GElf_Shdr header;
  Elf_Data *data = elf_file_read_section (file, elf_file_find_section (file, section_name, &header));
  GElf_Rela relocation;

  for (int i = 0; data != NULL && gelf_getrela (data, i, &relocation) != NULL; i++)
    {
      const uint32_t index = id_map_lookup (&stubs->by_slot, relocation.r_offset);
      const char *target = index != ID_NONE ? name_target (targets, &relocation) : "";

      if (target[0] == '\0' || strnlen (target, MAX_COPIED_NAME_BYTES) == MAX_COPIED_NAME_BYTES)
        continue;

      g_autofree char *name = g_strconcat (target, PLT_SUFFIX, NULL);
      TableSymbol stub = g_array_index (stubs->symbols, TableSymbol, index);

      stub.name = symbol_table_keep_text (targets->named, name, strlen (name));
      symbol_table_add (targets->named, &stub);
    }
}

void
plt_add_symbols (ElfFile *file, Binary *binary, ElfSymbols *functions, SymbolTable *named)
{
  GElf_Ehdr header;
  GElf_Shdr section;

  if (gelf_getehdr (elf_file_get_elf (file), &header) == NULL || header.e_machine != EM_X86_64)
    return;

  g_autoptr (GArray) symbols = g_array_new (FALSE, FALSE, sizeof (TableSymbol));
  g_autoptr (GString) room = g_string_new (NULL);
  Stubs stubs = { .symbols = symbols };
  const Targets targets = {
    .imports = elf_file_read_section (file, elf_file_find_section (file, ".dynsym", &section)),
    .import_names = elf_strings_open (file, ".dynsym", binary),
    .room = room,
    .functions = functions,
    .named = named,
  };

  find_stubs (file, ".plt", &stubs);
  find_stubs (file, ".plt.sec", &stubs);
  if (find_stubs (file, ".plt.got", &stubs))
    name_stubs (file, ".rela.dyn", &stubs, &targets);
  name_stubs (file, ".rela.plt", &stubs, &targets);
  id_map_clear (&stubs.by_slot);
}

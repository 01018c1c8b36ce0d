#include "lib/symbols/go-table.h"

#define MAGIC_1_18 UINT32_C (0xfffffff0)
#define MAGIC_1_20 UINT32_C (0xfffffff1)

enum
{
  MODULE_WORD_TEXT = 22, /* in runtime.moduledata: after a pointer, six slices and three addresses */
};

/* The words of the header. The last five are offsets in the table. */
typedef enum
{
  WORD_N_FUNCTIONS,
  WORD_N_FILES,
  WORD_TEXT_START,
  WORD_NAMES,
  WORD_UNITS,
  WORD_FILES,
  WORD_VALUES,
  WORD_FUNCTIONS,
  N_WORDS,
} HeaderWord;

static Elf_Scn *
find_table (const ElfFile *file, GElf_Shdr *header)
{
  Elf_Scn *section = elf_file_find_section (file, ".gopclntab", header);

  return section != NULL ? section : elf_file_find_section (file, ".data.rel.ro.gopclntab", header);
}

bool
go_table_is_present (const ElfFile *file)
{
  GElf_Shdr header;

  return find_table (file, &header) != NULL;
}

static Cursor
skip (Cursor from, uint64_t size)
{
  cursor_bytes (&from, size);
  return from;
}

/* A linker may leave a pointer 0 in a position-independent file, with its value in a relocation. */
static uint64_t
find_addend (ElfFile *file, uint64_t address)
{
  GElf_Shdr header;
  Elf_Data *relocations = elf_file_read_section (file, elf_file_find_section (file, ".rela.dyn", &header));
  GElf_Rela relocation;

  for (int i = 0; relocations != NULL && gelf_getrela (relocations, i, &relocation) != NULL; i++)
    if (relocation.r_offset == address)
      return (uint64_t) relocation.r_addend;
  return 0;
}

/* Reads the text's start from runtime.moduledata, since from Go 1.26 the header lacks it. 0 if not found. */
static uint64_t
read_module_text_start (ElfFile *file)
{
  const size_t word_bytes = gelf_fsize (elf_file_get_elf (file), ELF_T_ADDR, 1, EV_CURRENT);
  const size_t offset = MODULE_WORD_TEXT * word_bytes;
  GElf_Shdr header;
  Cursor word =
      skip (elf_file_read_bytes (file, elf_file_find_section (file, ".go.module", &header)), offset);
  const uint64_t start = word_bytes == 8 ? cursor_u64 (&word) : cursor_u32 (&word);

  return start != 0 || word.failed ? start : find_addend (file, header.sh_addr + offset);
}

static bool
read_header (Cursor table, uint64_t *words)
{
  const uint32_t magic = cursor_u32 (&table);

  /* Two bytes of padding, and the size of the shortest instruction. */
  table = skip (table, 3);

  const uint8_t word_bytes = cursor_u8 (&table);

  for (size_t i = 0; i < N_WORDS; i++)
    words[i] = word_bytes == 8 ? cursor_u64 (&table) : cursor_u32 (&table);
  return !table.failed && (magic == MAGIC_1_18 || magic == MAGIC_1_20);
}

/* The function list has pairs of (start, offset of the record), then one final start. A record holds the
 * start again, then the offset of the name. */
static void
add_functions (Cursor bytes, const uint64_t *words, uint64_t text_end, SymbolTable *table)
{
  Cursor rest = skip (bytes, words[WORD_NAMES]);
  const Cursor stored = cursor_slice (&rest, words[WORD_UNITS] - words[WORD_NAMES]);
  const Cursor names = cursor_init (symbol_table_keep_bytes (table, stored.at, cursor_remaining (&stored)),
                                    cursor_remaining (&stored), G_BYTE_ORDER);
  const Cursor records = skip (bytes, words[WORD_FUNCTIONS]);
  Cursor list = records;
  TableSymbol symbol = { .end = range_end (words[WORD_TEXT_START], cursor_u32 (&list)) };

  for (uint64_t i = 0; i < words[WORD_N_FUNCTIONS]; i++)
    {
      Cursor record = skip (records, cursor_u32 (&list) + sizeof (uint32_t));

      symbol.name = (const char *) skip (names, cursor_u32 (&record)).at;
      symbol.start = symbol.end;
      symbol.end = range_end (words[WORD_TEXT_START], cursor_u32 (&list));
      if (list.failed || record.failed || symbol.end < symbol.start || symbol.end > text_end)
        return;
      if (symbol.name[0] != '\0')
        symbol_table_add (table, &symbol);
    }
}

void
go_table_add_symbols (ElfFile *file, SymbolTable *table)
{
  GElf_Shdr header;
  const Cursor bytes = elf_file_read_bytes (file, find_table (file, &header));
  uint64_t words[N_WORDS];

  if (!read_header (bytes, words) || elf_file_find_section (file, ".text", &header) == NULL)
    return;
  if (words[WORD_TEXT_START] == 0)
    words[WORD_TEXT_START] = read_module_text_start (file);
  if (words[WORD_TEXT_START] >= header.sh_addr)
    add_functions (bytes, words, range_end (header.sh_addr, header.sh_size), table);
}

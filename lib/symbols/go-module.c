#include "lib/symbols/go-module.h"

/* The words of runtime.moduledata. */
enum
{
  WORD_TABLE = 0,
  WORD_SLICES = 1, /* the parts of the table, in order: each an address, a length and a capacity */
  N_SLICES = 6,
  WORD_TEXT = 22,
  WORD_FUNC_DATA_1_18 = 38,
  WORD_FUNC_DATA_1_20 = 40,
  WORD_TABLE_END_1_26 = 41,
  N_WORDS,
};

/* A linker may leave a pointer 0 in a position-independent file, with its value in a relocation. */
static void
relocate (ElfFile *file, uint64_t address, GArray *words)
{
  GElf_Shdr header;
  Elf_Data *relocations = elf_file_read_section (file, elf_file_find_section (file, ".rela.dyn", &header));
  GElf_Rela relocation;

  for (int i = 0; relocations != NULL && gelf_getrela (relocations, i, &relocation) != NULL; i++)
    {
      const uint64_t index = (relocation.r_offset - address) / elf_file_get_address_bytes (file);

      if (index < words->len && GELF_R_SYM (relocation.r_info) == 0)
        g_array_index (words, uint64_t, index) = (uint64_t) relocation.r_addend;
    }
}

static GArray *
read_words (ElfFile *file, Cursor bytes, uint64_t address)
{
  const uint8_t word_bytes = elf_file_get_address_bytes (file);
  GArray *words = g_array_new (FALSE, FALSE, sizeof (uint64_t));

  g_array_set_size (words, (guint) (cursor_remaining (&bytes) / word_bytes));
  for (guint i = 0; i < words->len; i++)
    g_array_index (words, uint64_t, i) = word_bytes == 8 ? cursor_u64 (&bytes) : cursor_u32 (&bytes);
  relocate (file, address, words);
  return words;
}

static bool
has_table_slices (const uint64_t *words)
{
  uint64_t previous = words[WORD_TABLE];

  for (size_t i = 0; i < N_SLICES; i++)
    {
      const uint64_t *slice = &words[WORD_SLICES + 3 * i];

      if (slice[0] < previous || slice[1] == 0 || slice[1] != slice[2])
        return false;
      previous = slice[0];
    }
  return true;
}

/* Go 1.26 gave the module a section of its own, and moved the functions' data to the end of the table. The
 * magic number does not tell when the module's layout changes, so check that the words still fit. */
static uint64_t
get_func_data (const uint64_t *words, uint32_t magic, bool has_own_section)
{
  const uint64_t address = words[magic == GO_MAGIC_1_18 ? WORD_FUNC_DATA_1_18 : WORD_FUNC_DATA_1_20];

  if (has_own_section && (address <= words[WORD_TABLE] || address >= words[WORD_TABLE_END_1_26]))
    return 0;
  return address;
}

GoModule
go_module_find (ElfFile *file)
{
  const bool has_own_section = elf_file_has_section (file, ".go.module");
  GElf_Shdr header;
  Elf_Scn *section = elf_file_find_section (file, has_own_section ? ".go.module" : ".noptrdata", &header);

  if (section == NULL)
    return (GoModule){ 0 };

  const Cursor bytes = elf_file_read_bytes (file, section);
  g_autoptr (GArray) all = read_words (file, bytes, header.sh_addr);

  for (guint i = 0; i + N_WORDS <= all->len; i++)
    {
      const uint64_t *words = &g_array_index (all, uint64_t, i);
      uint32_t magic;

      if (!has_table_slices (words) || !elf_file_read_at (file, words[WORD_TABLE], &magic, sizeof magic))
        continue;
      if (bytes.swapped)
        magic = GUINT32_SWAP_LE_BE (magic);
      if (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20)
        return (GoModule){ words[WORD_TABLE], words[WORD_TEXT],
                           get_func_data (words, magic, has_own_section) };
    }
  return (GoModule){ 0 };
}

#include "lib/symbols/unwind-ranges.h"

#include <dwarf.h>

#include "lib/symbols/binary.h"
#include "lib/util/cursor.h"
#include "lib/util/id-map.h"
#include "lib/util/sort.h"

typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t start;
  uint32_t size;
} FunctionRange;

struct UnwindRanges
{
  Binary *binary;
  GArray *functions; /* FunctionRange, sorted; NULL until they are read */
};

/* libdw splits the section into entries, but tells the range of no whole function. */
typedef struct
{
  const unsigned char *identity;
  Elf_Data *data;
  uint64_t address;
} Section;

UnwindRanges *
unwind_ranges_new (Binary *binary)
{
  UnwindRanges *self = g_new0 (UnwindRanges, 1);

  self->binary = binary;
  return self;
}

void
unwind_ranges_free (UnwindRanges *self)
{
  if (self == NULL)
    return;
  g_clear_pointer (&self->functions, g_array_unref);
  g_free (self);
}

static Cursor
get_cursor (const Section *self, const uint8_t *bytes, size_t size)
{
  return cursor_init (bytes, size, self->identity[EI_DATA] == ELFDATA2MSB ? G_BIG_ENDIAN : G_LITTLE_ENDIAN);
}

static uint64_t
read_number (const Section *self, Cursor *cursor, uint8_t encoding)
{
  switch (encoding & 0x0f)
    {
    case DW_EH_PE_absptr:
      return self->identity[EI_CLASS] == ELFCLASS32 ? cursor_u32 (cursor) : cursor_u64 (cursor);
    case DW_EH_PE_udata4:
      return cursor_u32 (cursor);
    case DW_EH_PE_sdata4:
      return (uint64_t) (int32_t) cursor_u32 (cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return cursor_u64 (cursor);
    default:
      cursor_fail (cursor);
      return 0;
    }
}

/* How the entries that share `cie` write their addresses. */
static uint8_t
get_address_encoding (const Section *self, const Dwarf_CIE *cie)
{
  Cursor data = get_cursor (self, cie->augmentation_data,
                            cie->augmentation_data != NULL ? cie->augmentation_data_size : 0);

  for (const char *letter = cie->augmentation; *letter != '\0'; letter++)
    if (*letter == 'R')
      return cursor_u8 (&data);
    else if (*letter == 'L')
      cursor_u8 (&data);
    else if (*letter == 'P')
      read_number (self, &data, cursor_u8 (&data));
  return DW_EH_PE_absptr;
}

static void
add_function (const Section *self, const Dwarf_FDE *fde, uint8_t encoding, GArray *functions)
{
  Cursor cursor = get_cursor (self, fde->start, fde->end > fde->start ? fde->end - fde->start : 0);
  const uint64_t start = read_number (self, &cursor, encoding);
  const uint64_t size = read_number (self, &cursor, encoding);
  FunctionRange function = { start, (uint32_t) MIN (size, UINT32_MAX) };

  if ((encoding & 0x70) == DW_EH_PE_pcrel)
    function.start += self->address + (fde->start - (const uint8_t *) self->data->d_buf);
  if (!cursor.failed && size > 0)
    g_array_append_val (functions, function);
}

static void
parse (const Section *self, GArray *functions)
{
  g_auto (IdMap) encodings = { 0 };
  Dwarf_CFI_Entry entry;
  Dwarf_Off next;

  for (Dwarf_Off at = 0;
       dwarf_next_cfi (self->identity, self->data, true, at, &next, &entry) == 0 && next > at; at = next)
    if (dwarf_cfi_cie_p (&entry))
      id_map_insert (&encodings, at, get_address_encoding (self, &entry.cie));
    else
      {
        const uint32_t encoding = id_map_lookup (&encodings, entry.fde.CIE_pointer);

        if (encoding != ID_NONE)
          add_function (self, &entry.fde, (uint8_t) encoding, functions);
      }
}

/* With a handle of its own, which takes the section's bytes with it. */
static void
read_functions (Binary *binary, GArray *functions)
{
  g_autoptr (ElfFile) file = elf_file_open (binary);
  GElf_Shdr header;
  Elf_Data *data =
      file != NULL ? elf_file_read_section (file, elf_file_find_section (file, ".eh_frame", &header)) : NULL;

  if (data != NULL && elf_file_detach (file))
    parse (&(Section){ (const unsigned char *) elf_getident (elf_file_get_elf (file), NULL), data,
                       header.sh_addr },
           functions);
}

bool
unwind_ranges_find_start (UnwindRanges *self, uint64_t address, uint64_t *start)
{
  if (self->functions == NULL)
    {
      self->functions = g_array_new (FALSE, FALSE, sizeof (FunctionRange));
      read_functions (self->binary, self->functions);
      sort_by_leading_u64 (self->functions);
    }

  const guint n_below = sorted_count_up_to (self->functions, address);
  const FunctionRange *function =
      n_below > 0 ? &g_array_index (self->functions, FunctionRange, n_below - 1) : NULL;

  if (function == NULL || address - function->start >= function->size)
    return false;
  *start = function->start;
  return true;
}

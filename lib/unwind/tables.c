#include "lib/unwind/tables.h"

#include <dwarf.h>
#include <stdlib.h>

#include "lib/symbols/debug-file.h"
#include "lib/unwind/x86-64.h"

enum
{
  ENTRY_CODE_BYTES = 64, /* the loader's _start, which has no table, makes its calls within these */
  NEARBY_BYTES = 32,
  NEAR_PROLOGUE_BYTES = 2 << 10,
  FAR_PROLOGUE_BYTES = 64 << 10,
};

/* Linkers write these, and not all linkers describe them. */
static const char *const plt_names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

/* Functions that are pasted together from the start files, with no table. */
static const char *const pasted_names[] = { ".init", ".fini" };

struct UnwindTables
{
  Binary *binary;
  ElfFile *file; /* NULL if there is no usable one */
  uint64_t entry;
  bool is_go;
  bool is_hotspot;
  GElf_Shdr plts[G_N_ELEMENTS (plt_names)];
  GElf_Shdr pasted[G_N_ELEMENTS (pasted_names)];
  Dwarf_CFI *eh_frame;

  bool has_sought_debug_frame;
  ElfFile *debug_file;
  Dwarf *dwarf;
  Dwarf_CFI *debug_frame;
};

/* One of size 0 if there is none. */
static GElf_Shdr
find_section (const ElfFile *file, const char *name)
{
  GElf_Shdr header;

  return elf_file_find_section (file, name, &header) != NULL ? header : (GElf_Shdr){ 0 };
}

UnwindTables *
unwind_tables_new (Binary *binary)
{
  UnwindTables *self = g_new0 (UnwindTables, 1);
  g_autoptr (ElfFile) file = elf_file_open (binary);
  GElf_Ehdr header;

  self->binary = binary;
  if (file == NULL || gelf_getehdr (elf_file_get_elf (file), &header) == NULL ||
      header.e_machine != EM_X86_64)
    return self;

  self->entry = header.e_entry;
  self->is_go = elf_file_has_section (file, ".go.buildinfo");
  self->is_hotspot = g_str_has_suffix (binary_get_path (binary), "/libjvm.so");
  for (size_t i = 0; i < G_N_ELEMENTS (plt_names); i++)
    self->plts[i] = find_section (file, plt_names[i]);
  for (size_t i = 0; i < G_N_ELEMENTS (pasted_names); i++)
    self->pasted[i] = find_section (file, pasted_names[i]);
  self->eh_frame = elf_file_begin_eh_frame (file);
  if (elf_file_detach (file))
    self->file = g_steal_pointer (&file);
  else
    g_clear_pointer (&self->eh_frame, dwarf_cfi_end);

  /* Go's .debug_frame is silent on the frame pointer and wrong where the runtime switches stacks. */
  self->has_sought_debug_frame = self->is_go;
  return self;
}

void
unwind_tables_free (UnwindTables *self)
{
  if (self == NULL)
    return;
  g_clear_pointer (&self->eh_frame, dwarf_cfi_end);
  g_clear_pointer (&self->dwarf, dwarf_end);
  g_clear_pointer (&self->debug_file, elf_file_free);
  g_clear_pointer (&self->file, elf_file_free);
  g_free (self);
}

/* Takes `file`, which may be NULL. */
static bool
load_debug_frame (UnwindTables *self, ElfFile *file)
{
  if (file == NULL ||
      (!elf_file_has_section (file, ".debug_frame") && !elf_file_has_section (file, ".zdebug_frame")))
    {
      elf_file_free (file);
      return false;
    }
  self->debug_file = file;
  self->dwarf = elf_file_begin_dwarf (file, DWARF_FOR_FRAMES);
  if (elf_file_detach (file))
    self->debug_frame = dwarf_getcfi (self->dwarf);
  return true;
}

/* Few binaries need it, so it is not looked for until one address does. */
static Dwarf_CFI *
get_debug_frame (UnwindTables *self)
{
  if (!self->has_sought_debug_frame && !load_debug_frame (self, elf_file_open (self->binary)))
    load_debug_frame (self, elf_file_open_debug (self->binary));
  self->has_sought_debug_frame = true;
  return self->debug_frame;
}

/* The caller frees it. */
static Dwarf_Frame *
find_row (UnwindTables *self, uint64_t offset)
{
  Dwarf_Frame *row = NULL;
  uint64_t address;

  if (!elf_file_get_address (self->file, offset, &address))
    return NULL;
  if (dwarf_cfi_addrframe (self->eh_frame, address, &row) == 0 ||
      dwarf_cfi_addrframe (get_debug_frame (self), address, &row) == 0)
    return row;
  return NULL;
}

/* As in Rule.slots. False if the register is kept in any other way. */
static bool
get_slot (Dwarf_Frame *row, int number, uint8_t *slot)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;

  if (dwarf_frame_register (row, number, room, &ops, &n_ops) != 0)
    return false;

  /* libdw calls rbx undefined where a table does not mention it, so undefined counts as unchanged. */
  *slot = 0;
  if (n_ops == 0)
    return true;
  if (n_ops != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
    return false;

  const uint64_t depth_bytes = -ops[1].number;

  *slot = (uint8_t) (depth_bytes / WORD_BYTES);
  return *slot != 0 && *slot * (uint64_t) WORD_BYTES == depth_bytes;
}

static bool
has_plain_stack_pointer (Dwarf_Frame *row)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;

  return dwarf_frame_register (row, REGISTER_SP, room, &ops, &n_ops) == 0 &&
         (n_ops == 0 ||
          (n_ops == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value));
}

static Rule
compact_row (Dwarf_Frame *row)
{
  const Rule general = { .type = RULE_DWARF };
  Rule rule = { .type = RULE_OFFSETS };
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;
  bool is_signal;
  uint8_t return_slot;

  if (dwarf_frame_info (row, NULL, NULL, &is_signal) != REGISTER_PC ||
      dwarf_frame_register (row, REGISTER_PC, room, &ops, &n_ops) != 0)
    return (Rule){ .type = RULE_NONE };
  if (n_ops == 0)
    return (Rule){ .type = ops != NULL ? RULE_OUTERMOST : RULE_NONE };
  if (is_signal)
    return (Rule){ .type = RULE_SIGNAL };

  if (!get_slot (row, REGISTER_PC, &return_slot) || return_slot != 1 || !has_plain_stack_pointer (row))
    return general;
  if (dwarf_frame_cfa (row, &ops, &n_ops) != 0 || n_ops != 1 || ops->atom != DW_OP_bregx ||
      ops->number >= N_REGISTERS || ops->number2 > INT32_MAX)
    return general;
  rule.cfa_register = (uint8_t) ops->number;
  rule.cfa_offset = (int32_t) ops->number2;
  for (size_t i = 0; i < N_PRESERVED_REGISTERS; i++)
    if (!get_slot (row, preserved_registers[i], &rule.slots[i]))
      return general;
  return rule;
}

/* The code around `offset`, from `n_before` bytes before it; none if it cannot be read. */
static Code
read_code (const UnwindTables *self, uint64_t offset, size_t n_before)
{
  const uint64_t start = (offset - MIN (offset, n_before)) & -(uint64_t) FUNCTION_ALIGNMENT;
  const size_t at = offset - start;
  uint8_t *bytes = g_malloc (at + NEARBY_BYTES);
  const size_t size = binary_read (self->binary, start, bytes, at + NEARBY_BYTES);

  return size >= at ? (Code){ bytes, size, at } : (Code){ bytes, 0, 0 };
}

static void
code_clear (Code *code)
{
  g_free ((gpointer) code->bytes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Code, code_clear)

static Rule
recognize_instruction (const UnwindTables *self, uint64_t offset, Code code)
{
  for (size_t i = 0; i < G_N_ELEMENTS (self->plts); i++)
    if (offset - self->plts[i].sh_offset < self->plts[i].sh_size)
      return x86_64_get_plt_rule (code, offset - self->plts[i].sh_offset);
  for (size_t i = 0; i < G_N_ELEMENTS (self->pasted); i++)
    if (self->pasted[i].sh_size > 0 && offset == self->pasted[i].sh_offset)
      return x86_64_get_entry_rule ();
  return x86_64_recognize (code);
}

static bool
has_row (UnwindTables *self, uint64_t offset)
{
  Dwarf_Frame *row = find_row (self, offset);
  const bool is_found = row != NULL;

  free (row);
  return is_found;
}

/* In code that keeps no frame pointer, the register may still hold that of a distant caller, and
 * following it would skip frames. So it counts only where the nearest prologue sets one up, and
 * has no table either. */
static Rule
guess_from_prologue (UnwindTables *self, uint64_t offset, bool is_exact)
{
  static const size_t reaches[] = { NEAR_PROLOGUE_BYTES, FAR_PROLOGUE_BYTES };

  for (size_t i = 0; i < G_N_ELEMENTS (reaches); i++)
    {
      g_auto (Code) code = read_code (self, offset, reaches[i]);
      size_t distance;
      bool is_own;

      if (!x86_64_find_prologue (code, &distance, &is_own))
        continue;
      if (!self->is_go && has_row (self, offset - distance))
        break;
      return (Rule){ .type = is_exact && !is_own ? RULE_FRAMELESS : RULE_FRAME_POINTER,
                     .ends_at_zero = self->is_go };
    }
  return (Rule){ .type = RULE_NONE };
}

/* An entry point that has a table ends where the table says. */
static bool
is_entry_code (UnwindTables *self, uint64_t offset)
{
  uint64_t address;

  return self->entry != 0 && elf_file_get_address (self->file, offset, &address) &&
         address - self->entry < ENTRY_CODE_BYTES && !has_row (self, offset - (address - self->entry));
}

static Rule
guess_rule (UnwindTables *self, uint64_t offset, bool is_exact)
{
  g_auto (Code) code = read_code (self, offset, NEARBY_BYTES);
  const Rule recognized = is_exact ? recognize_instruction (self, offset, code) : (Rule){ .type = RULE_NONE };

  if (self->is_go ? !is_exact && x86_64_is_go_entry (code) : is_entry_code (self, offset))
    return (Rule){ .type = RULE_OUTERMOST };
  return recognized.type != RULE_NONE ? recognized : guess_from_prologue (self, offset, is_exact);
}

/* Corrects the rule of the code before a return address for what the address itself says. */
static void
check_return_address (const UnwindTables *self, uint64_t offset, Rule *rule)
{
  g_auto (Code) code = read_code (self, offset, NEARBY_BYTES);

  if (rule->type == RULE_SIGNAL)
    rule->is_planted = true;
  else if (x86_64_is_coroutine_exit (code))
    *rule = (Rule){ .type = RULE_OUTERMOST, .is_planted = true };
  else if (rule->type != RULE_OUTERMOST)
    rule->is_false = code.size > 0 && !x86_64_follows_call (code);
}

Rule
unwind_tables_find_rule (UnwindTables *self, uint64_t offset, bool is_exact, Dwarf_Frame **row)
{
  if (self->file == NULL)
    return (Rule){ .type = RULE_NONE };

  /* A call may be the last instruction of its function. */
  Dwarf_Frame *found = find_row (self, is_exact ? offset : offset - 1);
  Rule rule = found != NULL ? compact_row (found) : guess_rule (self, offset, is_exact);

  if (!is_exact)
    check_return_address (self, offset, &rule);
  rule.is_hotspot = self->is_hotspot;
  if (rule.type == RULE_DWARF || rule.type == RULE_SIGNAL)
    *row = found;
  else
    free (found);
  return rule;
}

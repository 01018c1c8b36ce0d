#include "lib/unwind/rows.h"

#include <dwarf.h>

#include "lib/util/sort.h"

enum
{
  CHUNK_BYTES = 16 << 10, /* rows are kept in one array per chunk of code, so inserts are cheap */
};

void
row_table_clear (RowTable *self)
{
  g_clear_pointer (&self->chunks, g_hash_table_unref);
}

/* Sets `slot` as described for Rule.slots. False if the register is saved in any other way. */
static bool
get_slot (const Processor *processor, Dwarf_Frame *frame, int number, uint8_t *slot)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;

  if (dwarf_frame_register (frame, number, room, &ops, &n_ops) != 0)
    return false;

  /* libdw calls rbx undefined where a table does not mention it, so undefined counts as unchanged. */
  *slot = 0;
  if (n_ops == 0)
    return true;
  if (n_ops != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
    return false;

  const uint64_t depth_bytes = -ops[1].number;

  *slot = (uint8_t) (depth_bytes / processor->word_bytes);
  return *slot != 0 && *slot * (uint64_t) processor->word_bytes == depth_bytes;
}

static bool
has_plain_stack_pointer (const Processor *processor, Dwarf_Frame *frame)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;

  return dwarf_frame_register (frame, processor->sp, room, &ops, &n_ops) == 0 &&
         (n_ops == 0 ||
          (n_ops == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value));
}

static Rule
get_rule (const Processor *processor, Dwarf_Frame *frame)
{
  const Rule general = { .type = RULE_DWARF };
  Rule rule = { .type = RULE_OFFSETS };
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;
  bool is_signal;

  if (dwarf_frame_info (frame, NULL, NULL, &is_signal) != processor->link ||
      dwarf_frame_register (frame, processor->link, room, &ops, &n_ops) != 0)
    return (Rule){ .type = RULE_NONE };
  if (n_ops == 0 && (ops != NULL || processor->link == processor->pc))
    return (Rule){ .type = ops != NULL ? RULE_OUTERMOST : RULE_NONE };
  if (is_signal)
    return (Rule){ .type = RULE_SIGNAL };

  if (!get_slot (processor, frame, processor->link, &rule.return_slot) ||
      !has_plain_stack_pointer (processor, frame))
    return general;
  if (dwarf_frame_cfa (frame, &ops, &n_ops) != 0 || n_ops != 1 || ops->atom != DW_OP_bregx ||
      ops->number >= processor->n_registers || ops->number2 > INT32_MAX)
    return general;
  rule.cfa_register = (uint8_t) ops->number;
  rule.cfa_offset = (int32_t) ops->number2;
  for (size_t i = 0; i < N_PRESERVED_REGISTERS; i++)
    if (!get_slot (processor, frame, processor->preserved[i], &rule.slots[i]))
      return general;
  return rule;
}

/* The row that starts at `offset`, and ends no later than `end`. libdw's own start of a row is wrong after a
 * DW_CFA_restore_state. */
static bool
derive_row (const RowTable *self, uint64_t offset, uint64_t end, UnwindRow *row)
{
  g_autofree Dwarf_Frame *frame = NULL;
  uint64_t address;
  uint64_t end_address = 0;

  if (!elf_file_get_address (self->file, offset, &address) ||
      dwarf_cfi_addrframe (self->cfi, address, &frame) != 0)
    return false;
  dwarf_frame_info (frame, NULL, &end_address, NULL);
  *row = (UnwindRow){ offset, CLAMP (end_address - address, 1, MIN (end - offset, UINT32_MAX)),
                      get_rule (self->processor, frame) };
  if (row->rule.type == RULE_DWARF || row->rule.type == RULE_SIGNAL)
    {
      row->rule.frame = self->frames->len;
      g_ptr_array_add (self->frames, g_steal_pointer (&frame));
    }
  return true;
}

GArray *
row_table_get_rows (const RowTable *self, uint64_t start, uint64_t end)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (UnwindRow));
  UnwindRow row;

  /* libdw does not report where a gap in the table ends, so cross gaps in the code byte by byte. */
  for (uint64_t offset = start; offset < end; offset += row.size)
    if (derive_row (self, offset, end, &row))
      g_array_append_val (rows, row);
    else
      row.size = elf_file_holds_code (self->file, offset, CHUNK_BYTES) ? 1 : CHUNK_BYTES;
  return rows;
}

const UnwindRow *
row_table_find (RowTable *self, uint64_t offset)
{
  if (self->chunks == NULL)
    self->chunks = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_array_unref);

  GArray *rows = g_hash_table_lookup (self->chunks, GSIZE_TO_POINTER (offset / CHUNK_BYTES));

  if (rows == NULL)
    {
      rows = g_array_new (FALSE, FALSE, sizeof (UnwindRow));
      g_hash_table_insert (self->chunks, GSIZE_TO_POINTER (offset / CHUNK_BYTES), rows);
    }

  const guint index = sorted_count_up_to (rows, offset);
  const UnwindRow *known = (const UnwindRow *) (void *) rows->data;
  UnwindRow row;

  if (index > 0 && offset - known[index - 1].offset < known[index - 1].size)
    return &known[index - 1];
  if (!derive_row (self, offset, index < rows->len ? known[index].offset : UINT64_MAX, &row))
    return NULL;
  return &g_array_index (g_array_insert_val (rows, index, row), UnwindRow, index);
}

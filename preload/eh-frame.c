#include "preload/eh-frame.h"

#include "lib/symbols/eh-frame-entry.h"

enum
{
  WORD = 8,
  REGISTER_BP = 6,
  REGISTER_SP = 7,
  REGISTER_RETURN = 16,
  MAX_REMEMBERED_ROWS = 8,
};

typedef struct
{
  int64_t cfa_offset;
  int64_t bp_offset;
  FrameShape shape;
  bool is_outermost;
} State;

/* The entry of the last function that starts at or before `address`, or NULL. */
static const uint8_t *
search_table (const uint8_t *header, uintptr_t address)
{
  static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4 };
  const int32_t *words = (const int32_t *) header;
  size_t low = 0;

  if (header == NULL || memcmp (header, usual, sizeof usual) != 0)
    return NULL;
  for (size_t high = (uint32_t) words[2]; low < high;)
    {
      const size_t middle = (low + high) / 2;

      if ((uintptr_t) (header + words[3 + 2 * middle]) <= address)
        low = middle + 1;
      else
        high = middle;
    }
  return low > 0 ? header + words[2 + 2 * low] : NULL;
}

static void
set_cfa_register (State *state, uint64_t number)
{
  state->shape = number == REGISTER_SP ? FRAME_BY_SP : number == REGISTER_BP ? FRAME_BY_BP : FRAME_TOO_HARD;
}

/* Compilers use one expression, for a frame that they realign, and linkers another, for the PLT. */
static void
set_cfa_expression (State *state, Cursor expression, uintptr_t address)
{
  /* A PLT entry has 16 bytes. The literal after this prefix is the offset from which a word has been
   * pushed. */
  static const uint8_t plt[] = { DW_OP_breg7, WORD, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };

  if (expression.end - expression.at > (ptrdiff_t) sizeof plt && memcmp (expression.at, plt, sizeof plt) == 0)
    {
      state->shape = FRAME_BY_SP;
      state->cfa_offset = DW_OP_lit0 + address % 16 >= expression.at[sizeof plt] ? 2 * WORD : WORD;
      return;
    }

  const bool starts_at_bp = cursor_u8 (&expression) == DW_OP_breg6;

  state->cfa_offset = -eh_frame_read_signed (&expression);
  state->shape = starts_at_bp && cursor_u8 (&expression) == DW_OP_deref && expression.at == expression.end
                     ? FRAME_REALIGNED
                     : FRAME_TOO_HARD;
}

/* `offset` is from the CFA, or 0 for a register that is anywhere else. */
static void
set_saved (State *state, uint64_t number, int64_t offset)
{
  if (number == REGISTER_BP)
    state->bp_offset = -offset;
}

/* Runs a CFI instruction that sets a register's rule. False for any other instruction. */
static bool
run_register_rule (uint8_t operation, Cursor *program, const EhFunction *function, State *state)
{
  const bool is_short = operation >= DW_CFA_offset;
  const uint64_t number = is_short ? operation & 0x3f : cursor_varint (program);

  switch (is_short ? operation & 0xc0 : operation)
    {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
      set_saved (state, number, (int64_t) cursor_varint (program) * function->data_factor);
      return true;
    case DW_CFA_offset_extended_sf:
      set_saved (state, number, eh_frame_read_signed (program) * function->data_factor);
      return true;
    case DW_CFA_undefined:
      state->is_outermost |= number == REGISTER_RETURN;
      break;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
    case DW_CFA_same_value:
      break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
      cursor_varint (program);
      break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
      cursor_slice (program, cursor_varint (program));
      break;
    default:
      return false;
    }
  set_saved (state, number, 0);
  return true;
}

/* Runs the CFI program up to `address`. False if an instruction is not supported. */
static bool
run (Cursor program, const EhFunction *function, uintptr_t address, State *state)
{
  State remembered[MAX_REMEMBERED_ROWS];
  size_t n_remembered = 0;

  for (uintptr_t passed = function->start; passed <= address && cursor_remaining (&program) > 0;)
    {
      const uint8_t operation = cursor_u8 (&program);

      switch ((operation & 0xc0) == DW_CFA_advance_loc ? DW_CFA_advance_loc : operation)
        {
        case DW_CFA_nop:
          break;
        case DW_CFA_advance_loc:
          passed += (operation & 0x3f) * function->code_factor;
          break;
        case DW_CFA_advance_loc1:
          passed += cursor_u8 (&program) * function->code_factor;
          break;
        case DW_CFA_advance_loc2:
        case DW_CFA_advance_loc4:
          passed += (operation == DW_CFA_advance_loc2 ? cursor_u16 (&program) : cursor_u32 (&program)) *
                    function->code_factor;
          break;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
          set_cfa_register (state, cursor_varint (&program));
          __attribute__ ((fallthrough));
        case DW_CFA_def_cfa_offset:
        case DW_CFA_def_cfa_offset_sf:
          state->cfa_offset = operation >= DW_CFA_def_cfa_sf
                                  ? eh_frame_read_signed (&program) * function->data_factor
                                  : (int64_t) cursor_varint (&program);
          break;
        case DW_CFA_def_cfa_register:
          set_cfa_register (state, cursor_varint (&program));
          break;
        case DW_CFA_def_cfa_expression:
          set_cfa_expression (state, cursor_slice (&program, cursor_varint (&program)), address);
          break;
        case DW_CFA_remember_state:
          if (n_remembered == MAX_REMEMBERED_ROWS)
            return false;
          remembered[n_remembered++] = *state;
          break;
        case DW_CFA_restore_state:
          if (n_remembered == 0)
            return false;
          *state = remembered[--n_remembered];
          break;
        case DW_CFA_GNU_args_size:
          cursor_varint (&program);
          break;
        default:
          if (!run_register_rule (operation, &program, function, state))
            return false;
        }
    }
  return true;
}

FrameRow
eh_frame_find_row (const Module *module, uintptr_t address)
{
  const EhFrame table = { cursor_init ((const void *) module->start, module->size, G_BYTE_ORDER),
                          module->start, WORD };
  const uint8_t *entry = search_table (module->eh_frame_hdr, address);
  State state = { .shape = FRAME_TOO_HARD };
  EhFunction function = { 0 };

  if (entry == NULL ||
      !eh_frame_read_function (&table, eh_frame_open_entry (&table, (uintptr_t) entry - module->start),
                               &function) ||
      address - function.start >= function.size)
    return (FrameRow){ .shape = FRAME_NO_TABLE };
  if (function.is_signal)
    state.shape = FRAME_SIGNAL;
  else if (!run (function.common_program, &function, address, &state) ||
           !run (function.program, &function, address, &state))
    state.shape = FRAME_TOO_HARD;
  return (FrameRow){ state.is_outermost ? FRAME_OUTERMOST : state.shape, state.cfa_offset, state.bp_offset,
                     function.start };
}

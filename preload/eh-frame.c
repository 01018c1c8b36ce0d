#include "preload/eh-frame.h"

#include <dwarf.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum
{
  WORD = 8,
  REGISTER_BP = 6,
  REGISTER_SP = 7,
  REGISTER_RETURN = 16,
  MAX_REMEMBERED_ROWS = 8,
};

/* A read past the end gives zeros. */
typedef struct
{
  const uint8_t *at;
  const uint8_t *end;
} Bytes;

typedef struct
{
  uint64_t code_factor;
  int64_t data_factor;
  uint8_t address_encoding;
  bool has_augmentation;
  bool is_signal;
  Bytes program;
} Cie;

typedef struct
{
  int64_t cfa_offset;
  int64_t bp_offset;
  FrameShape shape;
  bool is_outermost;
} State;

static Bytes
take (Bytes *self, uint64_t size)
{
  const uint8_t *start = self->at;

  self->at = size < (uint64_t) (self->end - self->at) ? self->at + size : self->end;
  return (Bytes){ start, self->at };
}

static uint64_t
read_fixed (Bytes *self, size_t size)
{
  const Bytes field = take (self, size);
  uint64_t value = 0;

  memcpy (&value, field.at, (size_t) (field.end - field.at));
  return value;
}

static uint64_t
read_leb (Bytes *self, bool is_signed)
{
  uint64_t value = 0;
  uint32_t shift = 0;
  uint8_t byte = 0x80;

  for (; byte & 0x80 && shift < 64; shift += 7)
    {
      byte = self->at < self->end ? *self->at++ : 0;
      value |= (uint64_t) (byte & 0x7f) << shift;
    }
  return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t
read_unsigned (Bytes *self)
{
  return read_leb (self, false);
}

static int64_t
read_signed (Bytes *self)
{
  return (int64_t) read_leb (self, true);
}

/* Without the base that the encoding may name. */
static uint64_t
read_encoded (Bytes *self, uint8_t encoding)
{
  switch (encoding & 0xf)
    {
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
      return read_leb (self, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
    case DW_EH_PE_sdata2:
      return read_fixed (self, 2);
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
      return read_fixed (self, 4);
    default:
      return read_fixed (self, 8);
    }
}

static Bytes
open_entry (const uint8_t *start)
{
  uint32_t length;

  memcpy (&length, start, sizeof length);
  start += sizeof length;
  return (Bytes){ start, start + (length != UINT32_MAX ? length : 0) };
}

static Cie
read_cie (const uint8_t *start)
{
  Bytes bytes = open_entry (start);
  Cie cie = { 0 };
  const char *letters;
  Bytes data;

  take (&bytes, 5); /* its id and version */
  letters = (const char *) bytes.at;
  take (&bytes, strnlen (letters, (size_t) (bytes.end - bytes.at)) + 1);
  cie.code_factor = read_unsigned (&bytes);
  cie.data_factor = read_signed (&bytes);
  read_unsigned (&bytes); /* the return address's column */
  cie.has_augmentation = bytes.at < bytes.end && letters[0] == 'z';
  data = take (&bytes, cie.has_augmentation ? read_unsigned (&bytes) : 0);
  for (; cie.has_augmentation && *letters != '\0'; letters++)
    if (*letters == 'R')
      cie.address_encoding = (uint8_t) read_fixed (&data, 1);
    else if (*letters == 'P')
      read_encoded (&data, (uint8_t) read_fixed (&data, 1));
    else if (*letters == 'L')
      take (&data, 1);
    else if (*letters == 'S')
      cie.is_signal = true;
  cie.program = bytes;
  return cie;
}

/* The entry of the last function that starts at or before `address`, or NULL. */
static const uint8_t *
search_table (const uint8_t *header, uintptr_t address, uintptr_t *function)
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
  if (low == 0)
    return NULL;
  *function = (uintptr_t) (header + words[1 + 2 * low]);
  return header + words[2 + 2 * low];
}

static void
set_cfa_register (State *state, uint64_t number)
{
  state->shape = number == REGISTER_SP ? FRAME_BY_SP : number == REGISTER_BP ? FRAME_BY_BP : FRAME_TOO_HARD;
}

/* Compilers use one expression, for a frame that they realign, and linkers another, for the PLT. */
static void
set_cfa_expression (State *state, Bytes expression, uintptr_t address)
{
  /* An entry has 16 bytes, and pushes a word before the one that the next literal names. */
  static const uint8_t plt[] = { DW_OP_breg7, WORD, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };

  if (expression.end - expression.at > (ptrdiff_t) sizeof plt && memcmp (expression.at, plt, sizeof plt) == 0)
    {
      state->shape = FRAME_BY_SP;
      state->cfa_offset = DW_OP_lit0 + address % 16 >= expression.at[sizeof plt] ? 2 * WORD : WORD;
      return;
    }

  const bool starts_at_bp = read_fixed (&expression, 1) == DW_OP_breg6;

  state->cfa_offset = -read_signed (&expression);
  state->shape = starts_at_bp && read_fixed (&expression, 1) == DW_OP_deref && expression.at == expression.end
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

/* The instructions that say where a register is. False for any other. */
static bool
run_register_rule (uint8_t operation, Bytes *program, const Cie *cie, State *state)
{
  const bool is_short = operation >= DW_CFA_offset;
  const uint64_t number = is_short ? operation & 0x3f : read_unsigned (program);

  switch (is_short ? operation & 0xc0 : operation)
    {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
      set_saved (state, number, (int64_t) read_unsigned (program) * cie->data_factor);
      return true;
    case DW_CFA_offset_extended_sf:
      set_saved (state, number, read_signed (program) * cie->data_factor);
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
      read_unsigned (program);
      break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
      take (program, read_unsigned (program));
      break;
    default:
      return false;
    }
  set_saved (state, number, 0);
  return true;
}

/* Runs instructions for code at `start` until they have passed `address`. False if one is not understood. */
static bool
run (Bytes program, const Cie *cie, uintptr_t start, uintptr_t address, State *state)
{
  State remembered[MAX_REMEMBERED_ROWS];
  size_t n_remembered = 0;

  for (uintptr_t passed = start; passed <= address && program.at < program.end;)
    {
      const uint8_t operation = *program.at++;

      switch ((operation & 0xc0) == DW_CFA_advance_loc ? DW_CFA_advance_loc : operation)
        {
        case DW_CFA_nop:
          break;
        case DW_CFA_advance_loc:
          passed += (operation & 0x3f) * cie->code_factor;
          break;
        case DW_CFA_advance_loc1:
        case DW_CFA_advance_loc2:
        case DW_CFA_advance_loc4:
          passed += read_fixed (&program, 1U << (operation - DW_CFA_advance_loc1)) * cie->code_factor;
          break;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
          set_cfa_register (state, read_unsigned (&program));
          __attribute__ ((fallthrough));
        case DW_CFA_def_cfa_offset:
        case DW_CFA_def_cfa_offset_sf:
          state->cfa_offset = operation >= DW_CFA_def_cfa_sf ? read_signed (&program) * cie->data_factor
                                                             : (int64_t) read_unsigned (&program);
          break;
        case DW_CFA_def_cfa_register:
          set_cfa_register (state, read_unsigned (&program));
          break;
        case DW_CFA_def_cfa_expression:
          set_cfa_expression (state, take (&program, read_unsigned (&program)), address);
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
          read_unsigned (&program);
          break;
        default:
          if (!run_register_rule (operation, &program, cie, state))
            return false;
        }
    }
  return true;
}

FrameRow
eh_frame_find_row (const uint8_t *header, uintptr_t address)
{
  const FrameRow none = { .shape = FRAME_NO_TABLE };
  uintptr_t function = 0;
  const uint8_t *entry = search_table (header, address, &function);
  State state = { .shape = FRAME_TOO_HARD };
  uint64_t cie_distance;
  Bytes fde;
  Cie cie;

  if (entry == NULL)
    return none;
  fde = open_entry (entry);
  cie_distance = read_fixed (&fde, 4);
  if (cie_distance == 0)
    return none;
  cie = read_cie (entry + 4 - cie_distance);
  read_encoded (&fde, cie.address_encoding);
  if (address - function >= read_encoded (&fde, cie.address_encoding))
    return none;
  take (&fde, cie.has_augmentation ? read_unsigned (&fde) : 0);

  if (cie.is_signal)
    state.shape = FRAME_SIGNAL;
  else if (!run (cie.program, &cie, function, address, &state) || !run (fde, &cie, function, address, &state))
    state.shape = FRAME_TOO_HARD;
  return (FrameRow){ state.is_outermost ? FRAME_OUTERMOST : state.shape, state.cfa_offset, state.bp_offset,
                     function };
}

#include "lib/unwind/step.h"

#include <dwarf.h>

#include "lib/unwind/expression.h"

static uint32_t
get_preserved_mask (void)
{
  uint32_t mask = 0;

  for (size_t i = 0; i < N_PRESERVED_REGISTERS; i++)
    mask |= 1U << preserved_registers[i];
  return mask;
}

StepResult
step_by_offsets (Registers *registers, const StackCopy *stack, const Rule *rule)
{
  const uint64_t sp = registers->values[REGISTER_SP];
  uint64_t cfa;
  uint64_t pc;

  if (!registers_get (registers, rule->cfa_register, &cfa))
    return STEP_FAILED;
  cfa += (uint64_t) rule->cfa_offset;
  if (cfa <= sp)
    return STEP_FAILED;
  if (!stack_copy_read (stack, cfa - WORD_BYTES, WORD_BYTES, &pc))
    return STEP_NOT_COPIED;

  registers->known &= get_preserved_mask ();
  for (size_t i = 0; i < N_PRESERVED_REGISTERS; i++)
    {
      const uint64_t address = cfa - (uint64_t) rule->slots[i] * WORD_BYTES;
      uint64_t value;

      /* Tables go on naming a slot after an epilogue has popped it. */
      if (rule->slots[i] != 0 && stack_copy_read (stack, address, WORD_BYTES, &value))
        registers_set (registers, preserved_registers[i], value);
    }
  registers_set (registers, REGISTER_SP, cfa);
  registers_set (registers, REGISTER_PC, pc);
  return STEP_OK;
}

/* Sets one register of `caller`, if the row and the sample tell it. */
static ExpressionResult
recover_register (Dwarf_Frame *row, uint32_t number, const ExpressionInput *input, Registers *caller)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;
  uint64_t value;

  if (dwarf_frame_register (row, (int) number, room, &ops, &n_ops) != 0 || n_ops == 0)
    return EXPRESSION_FAILED;
  if (n_ops == 1 && ops->atom == DW_OP_regx)
    {
      if (!registers_get (input->registers, ops->number, &value))
        return EXPRESSION_FAILED;
    }
  else
    {
      const ExpressionResult result = expression_evaluate (ops, n_ops, input, &value);

      if (result != EXPRESSION_OK)
        return result;
      if (ops[n_ops - 1].atom != DW_OP_stack_value &&
          !stack_copy_read (input->stack, value, WORD_BYTES, &value))
        return EXPRESSION_NOT_COPIED;
    }
  registers_set (caller, number, value);
  return EXPRESSION_OK;
}

StepResult
step_by_row (Registers *registers, const StackCopy *stack, Dwarf_Frame *row, bool is_signal)
{
  ExpressionInput input = { .registers = registers, .stack = stack };
  Registers caller = *registers;
  Dwarf_Op *ops;
  size_t n_ops;
  uint64_t cfa;

  if (dwarf_frame_cfa (row, &ops, &n_ops) != 0)
    return STEP_FAILED;

  ExpressionResult result = expression_evaluate (ops, n_ops, &input, &cfa);

  input.cfa = cfa;
  if (result == EXPRESSION_OK)
    {
      caller.known &= get_preserved_mask ();
      registers_set (&caller, REGISTER_SP, cfa);
      result = recover_register (row, REGISTER_PC, &input, &caller);
    }
  if (result != EXPRESSION_OK)
    return result == EXPRESSION_NOT_COPIED ? STEP_NOT_COPIED : STEP_FAILED;
  for (uint32_t number = 0; number < REGISTER_PC; number++)
    recover_register (row, number, &input, &caller);

  /* A handler may run on a stack of its own; vfork() keeps its return address off the stack. */
  if (!is_signal && caller.values[REGISTER_SP] < registers->values[REGISTER_SP])
    return STEP_FAILED;
  *registers = caller;
  return STEP_OK;
}

StepResult
step_by_frame_pointer (Registers *registers, const StackCopy *stack)
{
  uint64_t record;
  uint64_t fp;
  uint64_t pc;

  if (!registers_get (registers, REGISTER_FP, &record) || record % WORD_BYTES != 0)
    return STEP_FAILED;
  if (!stack_copy_read (stack, record, WORD_BYTES, &fp) ||
      !stack_copy_read (stack, record + WORD_BYTES, WORD_BYTES, &pc))
    return STEP_NOT_COPIED;
  if (record < registers->values[REGISTER_SP])
    return STEP_FAILED;

  registers->known = 0;
  registers_set (registers, REGISTER_FP, fp);
  registers_set (registers, REGISTER_SP, record + FRAME_RECORD_BYTES);
  registers_set (registers, REGISTER_PC, pc);
  return STEP_OK;
}

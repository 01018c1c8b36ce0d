#include "lib/unwind/step.h"

#include <dwarf.h>

#include "lib/unwind/expression.h"

/* Recovers the caller's value of the register in `column`, if the table and the sample allow it. */
static StepResult
recover_register (Dwarf_Frame *frame, uint8_t column, const ExpressionInput *input, uint64_t *value)
{
  Dwarf_Op room[3];
  Dwarf_Op *ops;
  size_t n_ops;

  if (dwarf_frame_register (frame, column, room, &ops, &n_ops) != 0 || n_ops == 0)
    return STEP_FAILED;
  if (n_ops == 1 && ops->atom == DW_OP_regx)
    return registers_get (input->registers, ops->number, value) ? STEP_OK : STEP_FAILED;

  const StepResult result = expression_evaluate (ops, n_ops, input, value);

  if (result != STEP_OK || ops[n_ops - 1].atom == DW_OP_stack_value)
    return result;
  return stack_copy_read (input->stack, *value, value) ? STEP_OK : STEP_NOT_COPIED;
}

StepResult
step_by_dwarf (const Processor *processor,
               Registers *registers,
               const StackCopy *stack,
               Dwarf_Frame *frame,
               bool is_signal)
{
  ExpressionInput input = { .registers = registers, .stack = stack };
  Registers caller = *registers;
  Dwarf_Op *ops;
  size_t n_ops;
  uint64_t value;

  if (dwarf_frame_cfa (frame, &ops, &n_ops) != 0)
    return STEP_FAILED;

  StepResult result = expression_evaluate (ops, n_ops, &input, &input.cfa);

  if (result == STEP_OK)
    result = recover_register (frame, processor->link, &input, &value);
  if (result != STEP_OK)
    return result;
  caller.known &= processor->preserved_mask;
  registers_set (&caller, processor->sp, input.cfa);
  registers_set (&caller, processor->pc, value);
  for (uint8_t column = 0; column < processor->n_registers; column++)
    if (column != processor->link && recover_register (frame, column, &input, &value) == STEP_OK)
      registers_set (&caller, column, value);

  /* The stack pointer may fall only across a signal frame, to another stack. It stays equal in vfork(). */
  if (!is_signal && caller.values[processor->sp] < registers->values[processor->sp])
    return STEP_FAILED;
  *registers = caller;
  return STEP_OK;
}

/* Evaluates the DWARF expressions of unwind tables. Any thread may call it. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/unwind/frame.h"

typedef struct
{
  const Registers *registers;
  const StackCopy *stack;
  uint64_t cfa;
} ExpressionInput;

/* `value` is what the operations leave on top of their stack. STEP_FAILED if they are damaged, are endless,
 * or need a register that is not known. */
StepResult
expression_evaluate (const Dwarf_Op *ops, size_t n_ops, const ExpressionInput *input, uint64_t *value);

/* Evaluates the DWARF expressions of unwind tables. Any thread may call it. */
#pragma once

#include "lib/unwind/frame.h"

typedef struct
{
  const Registers *registers;
  const StackCopy *stack;
  const uint64_t *cfa; /* is pushed first; NULL for the expression that gives it */
} ExpressionInput;

/* `value` is what the operations leave on top of their stack. STEP_FAILED if they are damaged, are endless,
 * or need a register that is not known. */
StepResult expression_evaluate (Cursor operations, const ExpressionInput *input, uint64_t *value);

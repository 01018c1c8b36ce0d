/* Evaluates the DWARF expressions of unwind tables. Any thread may call it. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/unwind/frame.h"

typedef enum
{
  EXPRESSION_OK,
  EXPRESSION_NOT_COPIED, /* it reads memory that the sample lacks */
  EXPRESSION_FAILED,     /* it is damaged, endless, or needs a register that is not known */
} ExpressionResult;

typedef struct
{
  const Registers *registers;
  const StackCopy *stack;
  uint64_t cfa;
} ExpressionInput;

/* `value` is what the operations leave on top of their stack. */
ExpressionResult
expression_evaluate (const Dwarf_Op *ops, size_t n_ops, const ExpressionInput *input, uint64_t *value);

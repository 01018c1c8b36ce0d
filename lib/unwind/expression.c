#include "lib/unwind/expression.h"

#include <dwarf.h>

enum
{
  MAX_DEPTH = 32,
  MAX_STEPS = 256,
  BRANCH_BYTES = 3,
};

/* The DWARF stack machine. `result` keeps the first failure; the failing operation continues with zeros. */
typedef struct
{
  const ExpressionInput *input;
  uint64_t values[MAX_DEPTH];
  size_t depth;
  StepResult result;
} Machine;

static uint64_t
give_up (Machine *self, StepResult result)
{
  if (self->result == STEP_OK)
    self->result = result;
  return 0;
}

static void
push (Machine *self, uint64_t value)
{
  if (self->depth < MAX_DEPTH)
    self->values[self->depth++] = value;
  else
    give_up (self, STEP_FAILED);
}

static uint64_t
pop (Machine *self)
{
  return self->depth > 0 ? self->values[--self->depth] : give_up (self, STEP_FAILED);
}

static uint64_t
peek (Machine *self, uint64_t index)
{
  return index < self->depth ? self->values[self->depth - 1 - index] : give_up (self, STEP_FAILED);
}

static uint64_t
get_register (Machine *self, uint64_t number)
{
  uint64_t value;

  return registers_get (self->input->registers, number, &value) ? value : give_up (self, STEP_FAILED);
}

static uint64_t
load (Machine *self, uint64_t address, uint64_t size)
{
  StackCopy stack = *self->input->stack;
  uint64_t value;

  if (size != sizeof (uint32_t) && size != sizeof (uint64_t))
    return give_up (self, STEP_FAILED);
  stack.word_bytes = size;
  return stack_copy_read (&stack, address, &value) ? value : give_up (self, STEP_NOT_COPIED);
}

/* Moves the top value under the `n_values` - 1 below it. */
static void
rotate (Machine *self, size_t n_values)
{
  const uint64_t top = peek (self, 0);

  if (self->depth < n_values)
    {
      give_up (self, STEP_FAILED);
      return;
    }

  uint64_t *first = &self->values[self->depth - n_values];

  memmove (first + 1, first, (n_values - 1) * sizeof *first);
  *first = top;
}

static uint64_t
combine (Machine *self, uint8_t atom)
{
  const uint64_t b = pop (self);
  const uint64_t a = pop (self);

  switch (atom)
    {
    case DW_OP_plus:
      return a + b;
    case DW_OP_minus:
      return a - b;
    case DW_OP_mul:
      return a * b;
    case DW_OP_and:
      return a & b;
    case DW_OP_or:
      return a | b;
    case DW_OP_xor:
      return a ^ b;
    case DW_OP_shl:
      return b < 64 ? a << b : 0;
    case DW_OP_shr:
      return b < 64 ? a >> b : 0;
    case DW_OP_shra:
      return (uint64_t) ((int64_t) a >> MIN (b, 63));
    case DW_OP_eq:
      return a == b;
    case DW_OP_ne:
      return a != b;
    case DW_OP_lt:
      return (int64_t) a < (int64_t) b;
    case DW_OP_le:
      return (int64_t) a <= (int64_t) b;
    case DW_OP_gt:
      return (int64_t) a > (int64_t) b;
    case DW_OP_ge:
      return (int64_t) a >= (int64_t) b;
    default:
      return give_up (self, STEP_FAILED);
    }
}

/* The value that an operation pushes, after it has popped its operands. */
static uint64_t
compute (Machine *self, const Dwarf_Op *op)
{
  switch (op->atom)
    {
    case DW_OP_lit0 ... DW_OP_lit31:
      return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
      return op->number;
    case DW_OP_breg0 ... DW_OP_breg31:
      return get_register (self, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
      return get_register (self, op->number) + op->number2;
    case DW_OP_call_frame_cfa:
      return self->input->cfa;
    case DW_OP_dup:
      return peek (self, 0);
    case DW_OP_over:
      return peek (self, 1);
    case DW_OP_pick:
      return peek (self, op->number);
    case DW_OP_deref:
      return load (self, pop (self), self->input->stack->word_bytes);
    case DW_OP_deref_size:
      return load (self, pop (self), op->number);
    case DW_OP_plus_uconst:
      return pop (self) + op->number;
    case DW_OP_neg:
      return -pop (self);
    case DW_OP_not:
      return ~pop (self);
    default:
      return combine (self, op->atom);
    }
}

/* The index of the operation that `branch` goes to; `n_ops` for the end. */
static size_t
find_target (const Dwarf_Op *ops, size_t n_ops, const Dwarf_Op *branch)
{
  const uint64_t offset = branch->offset + BRANCH_BYTES + (uint64_t) (int16_t) branch->number;
  size_t index = 0;

  while (index < n_ops && ops[index].offset != offset)
    index++;
  return index;
}

StepResult
expression_evaluate (const Dwarf_Op *ops, size_t n_ops, const ExpressionInput *input, uint64_t *value)
{
  Machine machine = { .input = input };

  for (size_t next = 0, n_steps = 0; next < n_ops && machine.result == STEP_OK; n_steps++)
    {
      const Dwarf_Op *op = &ops[next++];

      if (n_steps == MAX_STEPS)
        return STEP_FAILED;
      switch (op->atom)
        {
        case DW_OP_nop:
        case DW_OP_stack_value:
          break;
        case DW_OP_drop:
          pop (&machine);
          break;
        case DW_OP_swap:
        case DW_OP_rot:
          rotate (&machine, op->atom == DW_OP_swap ? 2 : 3);
          break;
        case DW_OP_skip:
        case DW_OP_bra:
          if (op->atom == DW_OP_skip || pop (&machine) != 0)
            next = find_target (ops, n_ops, op);
          break;
        default:
          push (&machine, compute (&machine, op));
        }
    }
  *value = pop (&machine);
  return machine.result;
}

#include "lib/unwind/expression.h"

#include <dwarf.h>

#include "lib/symbols/cfi.h"

enum
{
  MAX_DEPTH = 32,
  MAX_STEPS = 256,
};

/* The DWARF stack machine. `result` keeps the first failure; the failing operation continues with zeros. */
typedef struct
{
  const ExpressionInput *input;
  Cursor rest; /* of the operations */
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
compute (Machine *self, uint8_t atom)
{
  Cursor *operands = &self->rest;
  uint64_t base;

  switch (atom)
    {
    case DW_OP_lit0 ... DW_OP_lit31:
      return atom - DW_OP_lit0;
    case DW_OP_const1u:
      return cursor_u8 (operands);
    case DW_OP_const1s:
      return (uint64_t) (int8_t) cursor_u8 (operands);
    case DW_OP_const2u:
      return cursor_u16 (operands);
    case DW_OP_const2s:
      return (uint64_t) (int16_t) cursor_u16 (operands);
    case DW_OP_const4u:
      return cursor_u32 (operands);
    case DW_OP_const4s:
      return (uint64_t) (int32_t) cursor_u32 (operands);
    case DW_OP_const8u:
    case DW_OP_const8s:
      return cursor_u64 (operands);
    case DW_OP_constu:
      return cursor_varint (operands);
    case DW_OP_consts:
      return (uint64_t) cfi_read_signed (operands);
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx:
      base =
          get_register (self, atom == DW_OP_bregx ? cursor_varint (operands) : (uint64_t) atom - DW_OP_breg0);
      return base + (uint64_t) cfi_read_signed (operands);
    case DW_OP_call_frame_cfa:
      return self->input->cfa != NULL ? *self->input->cfa : give_up (self, STEP_FAILED);
    case DW_OP_dup:
      return peek (self, 0);
    case DW_OP_over:
      return peek (self, 1);
    case DW_OP_pick:
      return peek (self, cursor_u8 (operands));
    case DW_OP_deref:
      return load (self, pop (self), self->input->stack->word_bytes);
    case DW_OP_deref_size:
      return load (self, pop (self), cursor_u8 (operands));
    case DW_OP_plus_uconst:
      return pop (self) + cursor_varint (operands);
    case DW_OP_neg:
      return -pop (self);
    case DW_OP_not:
      return ~pop (self);
    default:
      return combine (self, atom);
    }
}

static void
branch (Machine *self, Cursor operations, bool is_taken)
{
  const int16_t distance = (int16_t) cursor_u16 (&self->rest);

  if (!is_taken || self->rest.failed)
    return;
  cursor_bytes (&operations, (uint64_t) (self->rest.at - operations.at + distance));
  self->rest = operations;
}

StepResult
expression_evaluate (Cursor operations, const ExpressionInput *input, uint64_t *value)
{
  Machine machine = { .input = input, .rest = operations };

  if (input->cfa != NULL)
    push (&machine, *input->cfa);
  for (size_t n_steps = 0; cursor_remaining (&machine.rest) > 0 && machine.result == STEP_OK; n_steps++)
    {
      const uint8_t atom = cursor_u8 (&machine.rest);

      if (n_steps == MAX_STEPS)
        return STEP_FAILED;
      switch (atom)
        {
        case DW_OP_nop:
        case DW_OP_stack_value:
          break;
        case DW_OP_drop:
          pop (&machine);
          break;
        case DW_OP_swap:
        case DW_OP_rot:
          rotate (&machine, atom == DW_OP_swap ? 2 : 3);
          break;
        case DW_OP_skip:
        case DW_OP_bra:
          branch (&machine, operations, atom == DW_OP_skip || pop (&machine) != 0);
          break;
        default:
          push (&machine, compute (&machine, atom));
        }
    }
  *value = pop (&machine);
  return machine.rest.failed ? STEP_FAILED : machine.result;
}

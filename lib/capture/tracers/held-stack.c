#include "lib/capture/tracers/held-stack.h"

#include <string.h>

typedef struct
{
  EventStack stack;
  UserState user_state;
  uint64_t words[]; /* the addresses, the registers, and the stack's bytes */
} Block;

EventStack *
held_stack_new (const EventStack *stack)
{
  const UserState *state = stack->user_state;
  const size_t n_registers = state != NULL ? (size_t) __builtin_popcountll (state->register_mask) : 0;
  Block *block = g_malloc (sizeof *block + (stack->n_addresses + n_registers) * sizeof (uint64_t) +
                           (state != NULL ? state->stack_size : 0));
  uint64_t *registers = block->words + stack->n_addresses;

  block->stack = *stack;
  block->stack.addresses = block->words;
  if (stack->n_addresses > 0)
    memcpy (block->words, stack->addresses, stack->n_addresses * sizeof (uint64_t));
  if (state != NULL)
    {
      block->stack.user_state = &block->user_state;
      block->user_state = *state;
      block->user_state.registers = memcpy (registers, state->registers, n_registers * sizeof (uint64_t));
      block->user_state.stack = memcpy (registers + n_registers, state->stack, state->stack_size);
    }
  return &block->stack;
}

size_t
held_stack_get_size (const EventStack *self)
{
  if (self == NULL)
    return 0;
  return sizeof (Block) + self->n_addresses * sizeof (uint64_t) +
         (self->user_state != NULL ? self->user_state->stack_size : 0);
}

const uint8_t *
held_stack_find (const EventStack *self, uint64_t address, size_t *size)
{
  const UserState *state = self != NULL ? self->user_state : NULL;

  if (state == NULL || state->arch != ARCH_X86_64)
    return NULL;

  const uint64_t offset =
      address - state->registers[__builtin_popcountll (state->register_mask & ((1U << PERF_X86_SP) - 1))];

  if (offset >= state->stack_size)
    return NULL;
  *size = state->stack_size - (size_t) offset;
  return state->stack + offset;
}

#include "lib/unwind/frame-chain.h"

#include "lib/unwind/frame.h"

/* Registers go by perf's numbers. */
typedef struct
{
  uint8_t word_bytes; /* 0 where compilers do not agree on a frame record */
  uint8_t pc;
  uint8_t sp;
  uint8_t fp;
  uint64_t address_mask; /* takes off pointer authentication */
} Layout;

static const Layout layouts[] = {
  [ARCH_X86_64] = { .word_bytes = 8, .pc = 8, .sp = 7, .fp = 6, .address_mask = ~UNWIND_EXACT },
  [ARCH_X86] = { .word_bytes = 4, .pc = 8, .sp = 7, .fp = 6, .address_mask = UINT32_MAX },
  [ARCH_ARM64] = { .word_bytes = 8, .pc = 32, .sp = 31, .fp = 29, .address_mask = (UINT64_C (1) << 48) - 1 },
  [ARCH_ARM] = { .pc = 15, .address_mask = UINT32_MAX },
};

typedef struct
{
  const Layout *layout;
  StackCopy copy;
  uint64_t record;
} Chain;

static bool
chain_init (Chain *self, const UserState *state)
{
  *self = (Chain){ .layout = &layouts[state->arch],
                   .copy = { .bytes = state->stack, .size = state->stack_size } };
  return self->layout->word_bytes != 0 &&
         user_state_get_register (state, self->layout->sp, &self->copy.start) &&
         user_state_get_register (state, self->layout->fp, &self->record);
}

/* Moves to the caller's record. False if the present one is outside the copy. */
static bool
chain_next (Chain *self, uint64_t *return_address)
{
  const size_t word_bytes = self->layout->word_bytes;

  if (!stack_copy_read (&self->copy, self->record + word_bytes, word_bytes, return_address))
    return false;
  *return_address &= self->layout->address_mask;
  return stack_copy_read (&self->copy, self->record, word_bytes, &self->record);
}

bool
frame_chain_find_sequel (const EventStack *stack, uint64_t record, uint32_t *index)
{
  Chain chain;
  uint64_t return_address;

  if (!chain_init (&chain, stack->user_state))
    return false;
  for (uint32_t i = stack->n_kernel + 1; i < stack->n_addresses; i++)
    {
      if (!chain_next (&chain, &return_address))
        {
          *index = i;
          return chain.record == record;
        }
      if (return_address != stack->addresses[i])
        return false;
    }
  return false;
}

static StackEnd
explain_missing_record (const UserState *state, uint64_t sp, uint64_t record)
{
  if (record < sp)
    return STACK_CUT_BROKEN;
  if (state->stack_size >= state->asked_size)
    return STACK_CUT_COPY;
  return record - sp < state->asked_size ? STACK_CUT_UNREAD : STACK_CUT_BROKEN;
}

static StackEnd
walk_copy (
    Process *process, const UserState *state, uint64_t *addresses, uint32_t capacity, uint32_t *n_addresses)
{
  Chain chain;
  CodePlace place;

  if (!chain_init (&chain, state))
    return STACK_CUT_BROKEN;
  while (*n_addresses < capacity)
    {
      const uint64_t record = chain.record;
      uint64_t address;

      if (!chain_next (&chain, &address))
        return explain_missing_record (state, chain.copy.start, record);
      if (!process_locate (process, address, &place))
        return address == 0 && chain.record == 0 && *n_addresses > 1 ? STACK_WHOLE : STACK_CUT_BROKEN;
      addresses[(*n_addresses)++] = address;

      /* Every ABI marks the outermost frame so. */
      if (chain.record == 0)
        return STACK_WHOLE;
      if (chain.record <= record)
        break;
    }
  return STACK_CUT_BROKEN;
}

StackEnd
frame_chain_walk (
    Process *process, const EventStack *stack, uint64_t *addresses, uint32_t capacity, uint32_t *n_addresses)
{
  const UserState *state = stack->user_state;
  const uint32_t n_walked = MIN (stack->n_addresses - stack->n_kernel, capacity);
  StackEnd end = STACK_CUT_BROKEN;
  uint64_t pc;

  *n_addresses = 0;
  if (state->arch != ARCH_UNKNOWN && user_state_get_register (state, layouts[state->arch].pc, &pc))
    {
      addresses[(*n_addresses)++] = pc | UNWIND_EXACT;
      end = walk_copy (process, state, addresses, capacity, n_addresses);
      if (end == STACK_WHOLE || n_walked <= *n_addresses ||
          (end == STACK_CUT_BROKEN && layouts[state->arch].word_bytes != 0))
        return end;
    }
  if (n_walked == 0)
    return end;

  /* The kernel followed the same chain, and was not bound to the copy. */
  for (*n_addresses = 0; *n_addresses < n_walked; ++*n_addresses)
    addresses[*n_addresses] = stack->addresses[stack->n_kernel + *n_addresses] & ~UNWIND_EXACT;
  addresses[0] |= UNWIND_EXACT;
  return stack->end;
}

#include "unwind/unwinder.h"

#include "base/input-limits.h"
#include "unwind/frame-chain.h"
#include "unwind/rule-cache.h"
#include "unwind/step.h"

enum
{
  SPARE_FRAMES = 16,              /* for frames that take no room on the stack */
  LARGEST_FRAME_BYTES = 64 << 20, /* a frame pointer further off than this is just a number */
};

struct Unwinder
{
  RuleCache *rules;
  uint64_t *addresses;
  uint32_t capacity;
};

typedef struct
{
  RuleCache *rules;
  Process *process;
  uint64_t layout_id;
  const EventStack *stack;
  StackCopy copy;
  Registers registers; /* of the outermost frame so far */
  Rule rule;           /* the same */
  uint64_t *addresses;
  uint32_t n_addresses;
  uint32_t max_addresses; /* only a loop can reach it */
} Walk;

Unwinder *
unwinder_new (void)
{
  Unwinder *self = g_new0 (Unwinder, 1);

  self->rules = rule_cache_new ();
  return self;
}

void
unwinder_free (Unwinder *self)
{
  if (self == NULL)
    return;
  rule_cache_free (self->rules);
  g_free (self->addresses);
  g_free (self);
}

/* Adds a frame, unless none can have that address. */
static bool
enter_frame (Walk *self, uint64_t pc, bool is_exact)
{
  if ((pc & UNWIND_EXACT) != 0 || self->n_addresses == self->max_addresses)
    return false;

  const uint64_t address = is_exact ? pc | UNWIND_EXACT : pc;
  const Rule rule = rule_cache_get (self->rules, self->process, self->layout_id, address);

  if (rule.is_false && !is_exact)
    return false;

  /* A handler returns to the first instruction of the trampoline, which never called it. */
  self->addresses[self->n_addresses++] = rule.type == RULE_SIGNAL ? pc | UNWIND_EXACT : address;
  self->rule = rule;
  return true;
}

static bool
has_return_address_on_top (const Walk *self)
{
  uint64_t top;

  return stack_copy_read (&self->copy, self->registers.values[REGISTER_SP], WORD_BYTES, &top) &&
         (top & UNWIND_EXACT) == 0 &&
         !rule_cache_get (self->rules, self->process, self->layout_id, top).is_false;
}

static StepResult
step_from_entry (Walk *self)
{
  const Rule rule = x86_64_get_entry_rule ();

  return step_by_offsets (&self->registers, &self->copy, &rule);
}

static StepResult
step (Walk *self)
{
  const Rule *rule = &self->rule;
  uint64_t value;

  switch ((RuleType) rule->type)
    {
    case RULE_OFFSETS:
      return step_by_offsets (&self->registers, &self->copy, rule);
    case RULE_DWARF:
    case RULE_SIGNAL:
      return step_by_row (&self->registers, &self->copy, rule_cache_get_row (self->rules, rule),
                          rule->type == RULE_SIGNAL);
    case RULE_FRAMELESS:
    case RULE_FRAME_POINTER:
      if (rule->type == RULE_FRAMELESS && has_return_address_on_top (self))
        return step_from_entry (self);
      if (rule->ends_at_zero && registers_get (&self->registers, REGISTER_FP, &value) && value == 0)
        return STEP_OUTERMOST;
      return step_by_frame_pointer (&self->registers, &self->copy);
    case RULE_CLONE:
      if (registers_get (&self->registers, REGISTER_RESULT, &value) && value == 0)
        return STEP_OUTERMOST;
      return step_from_entry (self);
    case RULE_OUTERMOST:
      return STEP_OUTERMOST;
    case RULE_NONE:
      break;
    }
  return STEP_FAILED;
}

/* Whether the frame pointer points at this frame's own record. */
static bool
has_frame_record (const Rule *rule)
{
  if (rule->type == RULE_OFFSETS)
    return rule->cfa_register == REGISTER_FP && rule->cfa_offset == FRAME_RECORD_BYTES &&
           rule->slots[0] == FRAME_RECORD_BYTES / WORD_BYTES;
  return rule->type == RULE_FRAME_POINTER || rule->type == RULE_FRAMELESS;
}

/* The kernel's walk is right for as long as each frame is known to keep a frame record. */
static StackEnd
walk_beyond_copy (Walk *self)
{
  const EventStack *stack = self->stack;
  const uint64_t record = self->registers.values[REGISTER_FP];
  const uint32_t n_copied = self->n_addresses;
  uint32_t index;

  if (!has_frame_record (&self->rule))
    return STACK_CUT_COPY;
  if (frame_chain_find_sequel (stack, record, &index))
    while (index < stack->n_addresses && has_frame_record (&self->rule) &&
           enter_frame (self, stack->addresses[index], false))
      index++;
  if (self->rule.type == RULE_OUTERMOST)
    return STACK_WHOLE;
  if (self->n_addresses > n_copied || self->rule.type == RULE_OFFSETS)
    return STACK_CUT_COPY;

  /* No table vouches for this frame pointer, so it has to look like one. */
  if (self->copy.size < stack->user_state->asked_size || record - self->copy.start > LARGEST_FRAME_BYTES)
    return STACK_CUT_BROKEN;
  return STACK_CUT_COPY;
}

/* In execve() and exit() the registers outlive the program. Towards its end execve() clears most of them,
 * and only a place that is no longer mapped tells. */
static bool
has_outlived_program (const Walk *self)
{
  const UserState *state = self->stack->user_state;
  CodePlace place;
  uint64_t pc;

  return state->stack_size == 0 && state->asked_size > 0 && self->stack->n_kernel > 0 &&
         (x86_64_is_in_system_call (state) || (registers_get (&self->registers, REGISTER_PC, &pc) &&
                                               !process_locate (self->process, pc, &place)));
}

static StackEnd
walk_by_rules (Walk *self)
{
  uint64_t pc;

  self->registers.known = x86_64_load_registers (self->stack->user_state, self->registers.values);
  if (has_outlived_program (self))
    return STACK_WHOLE; /* the kernel's frames are all there is */
  if (!registers_get (&self->registers, REGISTER_PC, &pc) || !enter_frame (self, pc, true) ||
      !registers_get (&self->registers, REGISTER_SP, &self->copy.start))
    return STACK_CUT_BROKEN;

  for (;;)
    {
      const bool is_exact = self->rule.type == RULE_SIGNAL;
      const StepResult result = step (self);

      if (result == STEP_OUTERMOST)
        return STACK_WHOLE;
      if (result == STEP_NOT_COPIED)
        return walk_beyond_copy (self);
      if (result == STEP_FAILED || !enter_frame (self, self->registers.values[REGISTER_PC], is_exact))
        return STACK_CUT_BROKEN;
    }
}

UnwoundStack
unwinder_unwind (Unwinder *self, Process *process, const EventStack *stack)
{
  const UserState *state = stack->user_state;
  const uint32_t max_addresses =
      MIN (state->stack_size / WORD_BYTES + stack->n_addresses + SPARE_FRAMES, LIMIT_STACK_FRAMES);

  if (self->capacity < max_addresses)
    {
      self->capacity = max_addresses;
      self->addresses = g_renew (uint64_t, self->addresses, self->capacity);
    }

  UnwoundStack result = { .addresses = self->addresses };

  if (state->arch != ARCH_X86_64)
    {
      result.end = frame_chain_walk (process, stack, self->addresses, max_addresses, &result.n_addresses);
      return result;
    }

  Walk walk = {
    .rules = self->rules,
    .process = process,
    .layout_id = process_get_layout_id (process),
    .stack = stack,
    .copy = { .bytes = state->stack, .size = state->stack_size },
    .addresses = self->addresses,
    .max_addresses = max_addresses,
  };

  result.end = walk_by_rules (&walk);
  result.n_addresses = walk.n_addresses;
  return result;
}

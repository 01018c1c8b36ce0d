/* All that the unwinder knows of x86-64: its registers, and the few instructions that tell how code
 * with no unwind table uses the stack. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/unwind/rule.h"

/* DWARF's numbers. */
enum
{
  REGISTER_RESULT = 0,
  REGISTER_FP = 6,
  REGISTER_SP = 7,
  REGISTER_PC = 16,
  N_REGISTERS,
};

enum
{
  WORD_BYTES = 8,
  FUNCTION_ALIGNMENT = 16,
  FRAME_RECORD_BYTES = 2 * WORD_BYTES, /* the caller's frame pointer, then the return address */
};

/* The registers that a call leaves as they were, the frame pointer first. */
static const uint8_t preserved_registers[N_PRESERVED_REGISTERS] = { REGISTER_FP, 3, 12, 13, 14, 15 };

/* A place in some bytes of a binary, which start at a multiple of FUNCTION_ALIGNMENT. */
typedef struct
{
  const uint8_t *bytes;
  size_t size;
  size_t at;
} Code;

/* Fills `values`, of N_REGISTERS, and returns a bit for each one that was sampled. */
uint32_t x86_64_load_registers (const UserState *state, uint64_t *values);

/* Whether the thread entered the kernel by a system call, not by a fault or an interrupt. */
bool x86_64_is_in_system_call (const UserState *state);

bool x86_64_follows_call (Code code);

/* Whether a return address is the one that a coroutine's first function was given. */
bool x86_64_is_coroutine_exit (Code code);

/* Whether a return address in Go's runtime is the first of a goroutine or of a thread. */
bool x86_64_is_go_entry (Code code);

/* The rule for a function's first instruction. */
Rule x86_64_get_entry_rule (void);

/* The rule for an instruction that is `offset` bytes into a PLT. */
Rule x86_64_get_plt_rule (Code code, uint64_t offset);

/* The rule for the instruction about to run, if it is part of a prologue, an epilogue or the C
 * library's clone(); else RULE_NONE. */
Rule x86_64_recognize (Code code);

/* Finds how far back the nearest instruction that sets up a frame pointer is. `is_own` is false if a function
 * seems to start between there and here. */
bool x86_64_find_prologue (Code code, size_t *distance, bool *is_own);

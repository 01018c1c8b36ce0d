/* Describes each processor, so that the rest of the unwinder is generic. Any thread may use a descriptor. */
#pragma once

#include "lib/event.h"
#include "lib/unwind/frame.h"
#include "lib/unwind/rule.h"

enum
{
  CODE_ALIGNMENT = 16,
};

/* Machine code from a binary, starting at a multiple of CODE_ALIGNMENT, and a position `at` in it. */
typedef struct
{
  const uint8_t *bytes;
  size_t size;
  size_t at;
} Code;

/* Heuristics that inspect instructions, to unwind code with no table and to validate return addresses. */
typedef struct
{
  bool (*follows_call) (Code code);

  /* Whether a return address is the one that a coroutine's first function was given. */
  bool (*is_coroutine_exit) (Code code);

  /* Whether a return address in Go's runtime is the first of a goroutine or of a thread. */
  bool (*is_go_entry) (Code code);

  /* The rule for an instruction that is `offset` bytes into a PLT. */
  Rule (*get_plt_rule) (Code code, uint64_t offset);

  /* The rule for the instruction about to run, if it is part of a prologue, an epilogue or the C library's
   * clone(); else RULE_NONE. */
  Rule (*recognize) (Code code);

  /* Finds how far back the nearest instruction that sets up a frame pointer is. `is_own` is false if a
   * function seems to start between there and here. */
  bool (*find_prologue) (Code code, size_t *distance, bool *is_own);
} CodeHeuristics;

/* Register numbers are DWARF's. */
typedef struct
{
  uint8_t word_bytes;
  uint64_t address_mask; /* strips pointer authentication bits from a return address */
  uint8_t n_registers;
  uint8_t perf_numbers[MAX_REGISTERS];
  uint8_t pc;
  uint8_t sp;
  uint8_t fp;
  uint8_t link; /* where a call leaves the return address; `pc` if that is on the stack */

  /* The frame pointer points to the caller's frame pointer, and the return address is the next word. */
  bool has_frame_records;

  /* EM_NONE if the processor is unwound by frame records alone, and needs none of the members below. */
  uint16_t elf_machine;
  uint8_t result;                           /* the register with a system call's result */
  uint8_t preserved[N_PRESERVED_REGISTERS]; /* the callee-saved registers, frame pointer first */
  uint64_t preserved_mask;                  /* the same, with a bit for each */
  uint8_t call_alignment;                   /* of the stack pointer, before a call */
  Rule entry_rule;                          /* for a function's first instruction */

  /* If the interrupted code's stack pointer is further than this from the signal frame, the handler ran on
   * another stack. */
  uint32_t max_signal_frame_bytes;

  /* Optional: whether the thread entered the kernel by a system call, not by a fault or an interrupt. */
  bool (*is_in_system_call) (const Registers *registers);
  const CodeHeuristics *heuristics; /* optional */
} Processor;

extern const Processor processor_x86_64;

/* NULL for ARCH_UNKNOWN. */
const Processor *processor_for_arch (Arch arch);

/* NULL unless we read the unwind tables of that machine. */
const Processor *processor_for_elf (uint16_t elf_machine);

void processor_load_registers (const Processor *self, const UserState *state, Registers *registers);

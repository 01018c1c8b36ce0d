/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of the x86-64 descriptor that the kernel's walk needs too. */
#pragma once

#include "lib/unwind/registers.h"

enum
{
  REGISTER_RAX = 0,
  REGISTER_RCX = 2,
  REGISTER_RBX = 3,
  REGISTER_RBP = 6,
  REGISTER_RSP = 7,
  REGISTER_R10 = 10,
  REGISTER_RIP = 16,

  WORD_BYTES = 8,
  LONGEST_CALL_BYTES = 7, /* without prefixes */
};

/* The length of the `call` that starts at the lowest byte of `code`, or 0 if that is something else. */
static inline __attribute__ ((always_inline)) uint32_t
x86_64_measure_call (uint64_t code)
{
  const uint8_t opcode = (uint8_t) code;
  const uint8_t modrm = (uint8_t) (code >> 8);
  const uint8_t mode = modrm >> 6;
  const bool has_sib = mode != 3 && (modrm & 7) == 4;
  const uint8_t base = (has_sib ? code >> 16 : modrm) & 7;

  if (opcode == 0xe8)
    return 5;
  if (opcode != 0xff || (modrm >> 3 & 7) != 2)
    return 0;
  if (mode == 2 || (mode == 0 && base == 5))
    return 6 + has_sib;
  return 2 + has_sib + (mode == 1);
}

/* `code` is the word before what may be a return address. */
static inline __attribute__ ((always_inline)) bool
x86_64_ends_with_call (uint64_t code)
{
  for (uint32_t length = 2; length <= LONGEST_CALL_BYTES; length++)
    if (x86_64_measure_call (code >> 8 * (WORD_BYTES - length)) == length)
      return true;
  return false;
}

/* Initializers for a Processor. */
/* clang-format off */
#define X86_64_ABI                                                                                       \
  .word_bytes = WORD_BYTES,                                                                              \
  .address_mask = ~UNWIND_EXACT,                                                                         \
  .n_registers = REGISTER_RIP + 1,                                                                       \
  .perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },                         \
  .pc = REGISTER_RIP,                                                                                    \
  .sp = REGISTER_RSP,                                                                                    \
  .fp = REGISTER_RBP,                                                                                    \
  .link = REGISTER_RIP,                                                                                  \
  .has_frame_records = true,                                                                             \
  .result = REGISTER_RAX,                                                                                \
  .preserved = { REGISTER_RBP, REGISTER_RBX, 12, 13, 14, 15 },                                           \
  .preserved_mask = 1 << REGISTER_RBP | 1 << REGISTER_RBX | 0xf << 12,                                   \
  .call_alignment = 16,                                                                                  \
  .entry_rule = { .type = RULE_OFFSETS, .cfa_register = REGISTER_RSP, .cfa_offset = WORD_BYTES,          \
                  .return_slot = 1 },                                                                    \
  .signal_slots = { 18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21 },                     \
  .max_signal_frame_bytes = 32 << 10
/* clang-format on */

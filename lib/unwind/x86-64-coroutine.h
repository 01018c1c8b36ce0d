/* Recognizes the outermost frame of a coroutine on x86-64. It needs only the C library, so the preloaded
 * library can use it too. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum
{
  COROUTINE_EXIT_BYTES = 16,
};

/* A coroutine's first function is not called. It is given a return address that leads to code which ends the
 * coroutine. `code` is the COROUTINE_EXIT_BYTES at a return address. */
static inline bool
coroutine_is_exit (const uint8_t *code)
{
  static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

  /* makecontext(): mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
  static const uint8_t glibc[] = { 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff };

  /* make_fcontext(): xor %rdi,%rdi; call _exit; and then hlt */
  static const uint8_t boost[] = { 0x48, 0x31, 0xff, 0xe8 };
  const uint8_t hlt = 0xf4;

  if (memcmp (code, endbr64, sizeof endbr64) == 0)
    code += sizeof endbr64;
  return memcmp (code, glibc, sizeof glibc) == 0 ||
         (memcmp (code, boost, sizeof boost) == 0 && code[sizeof boost + sizeof (int32_t)] == hlt);
}

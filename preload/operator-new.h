/* Recognises C++'s operator new, if the program had one when it started. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __SIZEOF_SIZE_T__ == 8
#define MANGLED_SIZE "m"
#else
#define MANGLED_SIZE "j"
#endif

#define FOR_EACH_OPERATOR_NEW(DO)                                                                            \
  DO (new_object, "_Znw" MANGLED_SIZE)                                                                       \
  DO (new_array, "_Zna" MANGLED_SIZE)                                                                        \
  DO (new_object_nothrow, "_Znw" MANGLED_SIZE "RKSt9nothrow_t")                                              \
  DO (new_array_nothrow, "_Zna" MANGLED_SIZE "RKSt9nothrow_t")                                               \
  DO (new_aligned_object, "_Znw" MANGLED_SIZE "St11align_val_t")                                             \
  DO (new_aligned_array, "_Zna" MANGLED_SIZE "St11align_val_t")                                              \
  DO (new_aligned_object_nothrow, "_Znw" MANGLED_SIZE "St11align_val_tRKSt9nothrow_t")                       \
  DO (new_aligned_array_nothrow, "_Zna" MANGLED_SIZE "St11align_val_tRKSt9nothrow_t")

#define DECLARE_WEAK(name, symbol) extern void name (void) __asm__(symbol) __attribute__ ((weak));
#define OR_STARTS_HERE(name, symbol) || function == (uintptr_t) name

FOR_EACH_OPERATOR_NEW (DECLARE_WEAK)

/* `function` is where some code starts, or 0. */
static inline bool
is_operator_new (uintptr_t function)
{
  return function != 0 && (false FOR_EACH_OPERATOR_NEW (OR_STARTS_HERE));
}

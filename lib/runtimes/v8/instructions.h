/* Recognizes the x86-64 instructions with which V8's code makes and leaves a frame. For any thread. */
#pragma once

#include "lib/unwind/processor.h"

typedef enum
{
  V8_RETURN_IN_FRAME,    /* where the frame pointer leads */
  V8_RETURN_ON_TOP,      /* of the stack */
  V8_RETURN_UNDER_TOP,   /* the caller's frame pointer has just been pushed */
  V8_RETURN_IN_REGISTER, /* while the arguments are dropped */
} V8ReturnPlace;

typedef struct
{
  uint32_t offset;      /* of the first "push rbp"; the code's size if there is none */
  uint32_t frame_bytes; /* what it then reserves below the frame pointer */
  bool pushes_function; /* as for a call from JavaScript, and not a marker */
} V8Prologue;

V8Prologue v8_find_prologue (const uint8_t *code, size_t size);

/* Where the return address is before the instruction at `code.at`. That is V8_RETURN_IN_FRAME unless it is
 * part of a prologue or an epilogue. `number` is set for a register. */
V8ReturnPlace v8_find_return_address (Code code, uint32_t *number);

/* Tells from HotSpot's x86-64 code how much of a frame exists at an interrupted instruction. For any thread.
 */
#pragma once

#include "lib/runtimes/hotspot/blob.h"

typedef struct
{
  uint32_t return_offset; /* from the stack pointer to the return address */
  bool has_saved_fp;      /* the caller's frame pointer is just below that, and not in its register */
  bool is_body;           /* neither a prologue nor an epilogue */
} FrameShape;

/* For a compiled method, or a stub with a fixed size of frame. */
FrameShape jvm_find_frame_shape (const Blob *blob, uint64_t pc);

/* Whether `pc` is in the few instructions that close a loop after a poll for safepoints at `poll`. */
bool jvm_is_closing_loop (const Blob *blob, uint64_t poll, uint64_t pc);

/* Whether a stub that starts at `start` has pointed the frame pointer at its own frame. */
bool jvm_has_frame_pointer (const Blob *blob, uint64_t start, uint64_t pc);

/* How to leave the interpreter while the frame pointer is still, or again, the caller's. */
typedef struct
{
  int return_register; /* DWARF's number, or JVM_ON_STACK */
  int sp_register;     /* which holds the caller's stack pointer */
  bool is_entering;    /* rbx has the method */
} Transition;

enum
{
  JVM_ON_STACK = -1,
  JVM_REGISTER_SENDER_SP = 13,
  JVM_REGISTER_BCP = 13,
};

/* As an exception leaves a method, the interpreter removes the frame, and asks the VM where to go on. If that
 * call returns to `pc`, this gives the distance from the stack pointer to the method's return address. The
 * exception is above that. */
bool jvm_find_rethrow (const Blob *interpreter, uint64_t pc, uint32_t *return_offset);

/* False if the interpreter has a frame at `pc`. */
bool jvm_find_transition (const Blob *interpreter, uint64_t pc, bool is_exact, Transition *transition);

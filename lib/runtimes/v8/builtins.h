/* V8's built-ins: the interpreter, stubs and library functions that its own compilers made when it was built.
 * They lie together in its file, without unwind tables. For any thread. */
#pragma once

#include "lib/runtimes/runtime.h"
#include "lib/runtimes/v8/instructions.h"

#define V8_BUILTIN_PREFIX "Builtins_"

enum
{
  V8_MAX_BUILTINS = 4096,
  V8_MAX_BUILTINS_BYTES = 4 << 20,
};

typedef enum
{
  V8_BUILTIN_PLAIN,
  V8_BUILTIN_INTERPRETER, /* it makes the frame of an interpreted function, and calls the handlers */
  V8_BUILTIN_HANDLER,     /* of one bytecode */
  V8_BUILTIN_BASELINE,    /* it makes or leaves the frame of a baseline function */
} V8BuiltinRole;

typedef struct
{
  uint32_t start; /* in `code` */
  uint32_t size;
  V8BuiltinRole role;
  V8Prologue prologue;
} V8Builtin;

typedef struct
{
  uint64_t file_offset;        /* of `code` */
  uint32_t interpreter_return; /* where in `code` a bytecode's handler returns to */
  uint32_t n_items;
  V8Builtin items[V8_MAX_BUILTINS]; /* in order */
  uint8_t code[V8_MAX_BUILTINS_BYTES];
} V8Builtins;

/* `self` starts zeroed. */
bool v8_builtins_read (V8Builtins *self, const RuntimeFile *file, ElfFile *elf, GError **error);

/* NULL if none is there. Otherwise it sets `code` to the built-in's. */
const V8Builtin *v8_builtins_find (const V8Builtins *self, uint64_t file_offset, Code *code);

/* Where one build of V8 keeps what we read. Most of it comes from the v8dbg_* constants that Node exports for
 * debuggers, and the rest from a table of versions. For any thread. */
#pragma once

#include "lib/runtimes/runtime.h"

#define V8_VERSION_PREFIX "_ZN2v88internal7Version6m"
#define V8_BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* The kinds of object that we tell apart. */
typedef enum
{
  V8_OTHER,
  V8_STRING,
  V8_ARRAY, /* of tagged words */
  V8_BYTES,
  V8_BYTECODE,
  V8_CODE,
  V8_DEBUG_INFO,
  V8_INSTRUCTIONS,
  V8_INTERPRETER_DATA,
  V8_MAP,
  V8_SCOPE_INFO,
  V8_SCRIPT,
  V8_SHARED, /* a SharedFunctionInfo: what all closures of a function have in common */
  V8_SHARED_WRAPPER,
} V8Type;

enum
{
  V8_N_INSTANCE_TYPES = 512, /* higher ones are JavaScript's own objects */
  V8_N_OPERAND_SCALES = 3,
  V8_MAX_OPCODES = 256,
};

/* The size of each bytecode with its operands: plain, and after each of the two prefixes that widen them. */
typedef struct
{
  uint8_t sizes[V8_N_OPERAND_SCALES][V8_MAX_OPCODES];
} V8Opcodes;

/* Members named TYPE_FIELD are offsets in bytes. */
typedef struct
{
  int32_t frame_marker; /* these are from the frame pointer */
  int32_t frame_function;
  int32_t frame_bytecode;
  int32_t frame_bytecode_offset;
  int32_t wasm_frame_type;
  int32_t bytecode_register;
  int32_t bytecode_offset_register;

  int32_t map_instance_type;
  int32_t function_shared;
  int32_t shared_name;
  int32_t shared_script;
  int32_t scope_flags;
  int32_t scope_first_variable_index;
  int32_t script_name;
  int32_t script_source;
  int32_t script_line_ends;
  int32_t bytecode_positions;
  int32_t bytecode_data;
  int32_t instructions_start;
  int32_t code_data; /* deoptimization data, or the bytecode of baseline code */
  int32_t code_positions;
  int32_t code_start;
  int32_t code_flags;
  int32_t code_size;

  int32_t kind_mask;
  int32_t baseline_kind; /* the optimizing compilers' kinds are higher */
  int32_t regexp_kind;
  int32_t literals_index; /* these are in the deoptimization data */
  int32_t shared_index;
  int32_t inlinings_index;

  bool has_landmarks;                 /* its Maglev writes the tables that maglev.h reads */
  uint8_t types[V8_N_INSTANCE_TYPES]; /* of V8Type */
  V8Opcodes opcodes;
} V8Layout;

/* `self` starts zeroed. */
bool v8_layout_read (V8Layout *self, const RuntimeFile *file, ElfFile *elf, GError **error);

#include "lib/runtimes/v8/layout.h"

#include <fnmatch.h>

/* What the constants do not tell, or not in every version. */
typedef struct
{
  int32_t major;
  int32_t minor;
  int32_t regexp_kind;
  int32_t scope_flags;
  int32_t bytecode_positions;
  int32_t code_data;
  int32_t code_positions;
  int32_t code_start;
  int32_t code_flags;
  int32_t code_size;
  bool has_landmarks;
} Version;

static const Version versions[] = {
  { 11, 3, 3, 12, 32, 16, 24, 40, 48, 56, false }, /* Node 20 */
  { 12, 4, 3, 12, 24, 8, 16, 40, 48, 52, false },  /* Node 22 */
  { 13, 6, 3, 8, 24, 8, 16, 40, 52, 56, true },    /* Node 24 */
};

/* Patterns, since a constant's name ends with its field's type, which changes between versions. */
static const struct
{
  const char *pattern;
  size_t member;
} constants[] = {
#define CONSTANT(member, pattern)                                                                            \
  {                                                                                                          \
    "v8dbg_" pattern, offsetof (V8Layout, member)                                                            \
  }
  CONSTANT (frame_marker, "off_fp_context_or_frame_type"),
  CONSTANT (frame_function, "off_fp_function"),
  CONSTANT (frame_bytecode, "off_fp_bytecode_array"),
  CONSTANT (frame_bytecode_offset, "off_fp_bytecode_offset"),
  CONSTANT (wasm_frame_type, "frametype_WasmFrame"),
  CONSTANT (bytecode_register, "InterpreterBytecodeArrayRegister"),
  CONSTANT (bytecode_offset_register, "InterpreterBytecodeOffsetRegister"),
  CONSTANT (map_instance_type, "class_Map__instance_type__*"),
  CONSTANT (function_shared, "class_JSFunction__shared__*"),
  CONSTANT (shared_name, "class_SharedFunctionInfo__name_or_scope_info__*"),
  CONSTANT (shared_script, "class_SharedFunctionInfo__script_*"),
  CONSTANT (scope_first_variable_index, "scopeinfo_idx_first_vars"),
  CONSTANT (script_name, "class_Script__name__*"),
  CONSTANT (script_source, "class_Script__source__*"),
  CONSTANT (script_line_ends, "class_Script__line_ends__*"),
  CONSTANT (bytecode_data, "class_BytecodeArray__data__*"),
  CONSTANT (instructions_start, "class_InstructionStream__instruction_start__*"),
  CONSTANT (kind_mask, "CodeKindFieldMask"),
  CONSTANT (baseline_kind, "CodeKindBaseline"),
  CONSTANT (literals_index, "DeoptimizationDataLiteralArrayIndex"),
  CONSTANT (shared_index, "DeoptimizationData*SharedFunctionInfoIndex"),
  CONSTANT (inlinings_index, "DeoptimizationDataInliningPositionsIndex"),
#undef CONSTANT
};

/* No version has them all. */
static const struct
{
  const char *name;
  V8Type type;
} type_names[] = {
  { "FixedArray", V8_ARRAY },
  { "WeakFixedArray", V8_ARRAY },
  { "ProtectedFixedArray", V8_ARRAY },
  { "TrustedFixedArray", V8_ARRAY },
  { "TrustedWeakFixedArray", V8_ARRAY },
  { "ByteArray", V8_BYTES },
  { "TrustedByteArray", V8_BYTES },
  { "BytecodeArray", V8_BYTECODE },
  { "Code", V8_CODE },
  { "DebugInfo", V8_DEBUG_INFO },
  { "InstructionStream", V8_INSTRUCTIONS },
  { "InterpreterData", V8_INTERPRETER_DATA },
  { "Map", V8_MAP },
  { "ScopeInfo", V8_SCOPE_INFO },
  { "Script", V8_SCRIPT },
  { "SharedFunctionInfo", V8_SHARED },
  { "SharedFunctionInfoWrapper", V8_SHARED_WRAPPER },
};

static gboolean
has_name_like (gpointer name, gpointer symbol G_GNUC_UNUSED, gpointer pattern)
{
  return fnmatch (pattern, name, 0) == 0;
}

/* 0 if there is none. No constant that we need is 0. */
static int32_t
read_constant (const RuntimeFile *file, ElfFile *elf, const char *pattern)
{
  const RuntimeSymbol *symbol = g_hash_table_find (file->symbols, has_name_like, (gpointer) pattern);
  int32_t value;

  return symbol != NULL && elf_file_read_at (elf, symbol->address, &value, sizeof value) ? value : 0;
}

static bool
read_version (V8Layout *self, const RuntimeFile *file, ElfFile *elf, GError **error)
{
  const int32_t major = read_constant (file, elf, V8_VERSION_PREFIX "ajor_E");
  const int32_t minor = read_constant (file, elf, V8_VERSION_PREFIX "inor_E");

  for (const Version *version = versions; version < versions + G_N_ELEMENTS (versions); version++)
    if (version->major == major && version->minor == minor)
      {
        self->regexp_kind = version->regexp_kind;
        self->scope_flags = version->scope_flags;
        self->bytecode_positions = version->bytecode_positions;
        self->code_data = version->code_data;
        self->code_positions = version->code_positions;
        self->code_start = version->code_start;
        self->code_flags = version->code_flags;
        self->code_size = version->code_size;
        self->has_landmarks = version->has_landmarks;
        return true;
      }
  return fail (error, STASHPROF_ERROR_UNSUPPORTED,
               "V8 %d.%d is not supported, only that of Node 20, 22 and 24", major, minor);
}

static void
read_types (V8Layout *self, const RuntimeFile *file, ElfFile *elf)
{
  const uint32_t n_string_types = read_constant (file, elf, "v8dbg_FirstNonstringType");

  memset (self->types, V8_STRING, MIN (n_string_types, sizeof self->types));
  for (size_t i = 0; i < G_N_ELEMENTS (type_names); i++)
    {
      g_autofree char *pattern = g_strdup_printf ("v8dbg_type_%s__*", type_names[i].name);
      const int32_t number = read_constant (file, elf, pattern);

      if (number > 0 && number < V8_N_INSTANCE_TYPES)
        self->types[number] = type_names[i].type;
    }
}

/* Without them, baseline code has no lines. */
static void
read_opcodes (V8Opcodes *opcodes, const RuntimeFile *file, ElfFile *elf)
{
  const RuntimeSymbol *symbol = runtime_file_find_symbol (file, V8_BYTECODE_SIZES);
  const uint64_t n_opcodes = symbol != NULL ? symbol->size / V8_N_OPERAND_SCALES : 0;

  for (size_t i = 0; i < V8_N_OPERAND_SCALES && n_opcodes > 0 && n_opcodes <= V8_MAX_OPCODES; i++)
    elf_file_read_at (elf, symbol->address + i * n_opcodes, opcodes->sizes[i], n_opcodes);
}

bool
v8_layout_read (V8Layout *self, const RuntimeFile *file, ElfFile *elf, GError **error)
{
  if (!read_version (self, file, elf, error))
    return false;
  if (read_constant (file, elf, "v8dbg_TaggedSize") != sizeof (uint64_t))
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "V8 with compressed pointers is not supported");
  for (size_t i = 0; i < G_N_ELEMENTS (constants); i++)
    {
      const int32_t value = read_constant (file, elf, constants[i].pattern);

      if (value == 0)
        return fail (error, STASHPROF_ERROR_UNSUPPORTED, "it lacks %s", constants[i].pattern);
      G_STRUCT_MEMBER (int32_t, self, constants[i].member) = value;
    }
  read_types (self, file, elf);
  read_opcodes (&self->opcodes, file, elf);
  return true;
}

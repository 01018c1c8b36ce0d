/* CPython. */
#include "lib/runtimes/python/walk.h"
#include "lib/runtimes/runtime.h"

typedef struct
{
  Runtime runtime;
  char *name;
  char *file;
} Python;

static gpointer
python_examine (const RuntimeFile *file, ElfFile *elf, GError **error)
{
  const RuntimeSymbol *symbol = runtime_file_find_symbol (file, "Py_Version");
  uint32_t version = 0;
  PythonLayout layout;

  if (symbol != NULL)
    elf_file_read_at (elf, symbol->address, &version, sizeof version);
  if (python_layout_init (&layout, version, 0))
    return g_memdup2 (&version, sizeof version);
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "this version of Python is not supported");
  return NULL;
}

static bool
python_open (Runtime *runtime)
{
  runtime->process.type = RUNTIME_PYTHON;
  return python_layout_init ((PythonLayout *) runtime->process.layout,
                             *(const uint32_t *) runtime->file->data,
                             runtime_find_symbol (runtime, "_PyRuntime"));
}

static void
python_close (Runtime *runtime)
{
  g_free (((Python *) runtime)->name);
  g_free (((Python *) runtime)->file);
}

static char *
read_string (ProcessMemory *memory, uint64_t address)
{
  return process_memory_copy (memory, address + 48, process_memory_read_word (memory, address + 16), 4096);
}

static ScriptFrame
python_name_frame (Runtime *runtime, const RuntimeFrame *frame)
{
  Python *self = (Python *) runtime;
  const PythonLayout *layout = (const PythonLayout *) runtime->process.layout;
  RuntimeWalk walk = { .reader = runtime->memory };

  if (!runtime_fill_buffer (&walk, frame->code, layout->code_instructions) ||
      python_check_code (&walk, layout) != frame->check)
    return (ScriptFrame){ 0 };
  python_close (runtime);
  self->name = read_string (runtime->memory, runtime_get_word (&walk, layout->code_name));
  self->file = read_string (runtime->memory, runtime_get_word (&walk, layout->code_file));
  return (ScriptFrame){ self->name, self->file, runtime_get_u32 (&walk, layout->code_first_line), 0 };
}

static bool
python_is_interpreter_loop (Runtime *runtime, uint64_t address)
{
  const RuntimeSymbol *loop = runtime_file_find_symbol (runtime->file, runtime_python.marker);

  return address - runtime->bias - loop->address < loop->size;
}

static bool
python_is_plumbing (const char *name)
{
  return name == NULL || runtime_name_matches (name, (const char *const[]){ "Py*", "_Py*", NULL });
}

static RuntimeStep
step (RuntimeWalk *walk)
{
  return python_step (walk);
}

const RuntimeClass runtime_python = {
  .language = "Python",
  .library = "libpython",
  .marker = "_PyEval_EvalFrameDefault",
  .symbol_prefixes = (const char *const[]){ "_PyEval_EvalFrameDefault", "_PyRuntime", "Py_Version", NULL },
  .size = sizeof (Python),
  .examine = python_examine,
  .open = python_open,
  .close = python_close,
  .is_plumbing = python_is_plumbing,
  .step = step,
  .name_frame = python_name_frame,
  .is_interpreter_loop = python_is_interpreter_loop,
};

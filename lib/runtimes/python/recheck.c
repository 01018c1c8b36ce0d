/* The interpreter's loop keeps the address of the next instruction in a register, so a sample shows which
 * bytecode was running. The loop's frame on the stack proves less, as it keeps addresses from earlier. */
#include "lib/runtimes/python/recheck.h"

#include "lib/runtimes/python/layout.h"

enum
{
  CODE_BYTECODE = 48, /* the offset of co_code, before 3.11 */
  BYTES_TEXT = 32,
  INSTRUCTION_BYTES = 2,
  MAX_BYTECODE_BYTES = 16 << 20,
  MAX_COPIES = 1024,
};

/* The search for addresses in one function's bytecode. Offsets are in bytes from its start. */
typedef struct
{
  uint64_t size;
  int64_t late_offset; /* of the instruction that the walk found */
  int64_t offset;      /* of the nearest to that which the sample shows; or -1 */
  bool is_found;
} Search;

static void
try_word (Search *self, uint64_t start, uint64_t word)
{
  if (start == 0 || word - start > self->size)
    return;

  /* Some versions keep the start in a variable too, which tells the function but not the instruction. */
  const int64_t offset = (int64_t) (word - start) - INSTRUCTION_BYTES;

  self->is_found = true;
  if (offset >= 0 &&
      (self->offset < 0 || ABS (offset - self->late_offset) < ABS (self->offset - self->late_offset)))
    self->offset = offset;
}

static void
try_registers (Search *self, uint64_t start, const Registers *registers)
{
  uint64_t word;

  for (uint32_t i = 0; i < MAX_REGISTERS; i++)
    if (registers_get (registers, i, &word))
      try_word (self, start, word);
}

/* Without the GIL, each thread may run a copy of the bytecode. Their array starts with its length. */
static void
try_copies (Search *self, ProcessMemory *memory, uint64_t copies, const Registers *registers)
{
  const uint64_t n_copies = process_memory_read_word (memory, copies);

  for (uint64_t i = 1; i <= MIN (n_copies, MAX_COPIES) && !self->is_found; i++)
    try_registers (self, process_memory_read_word (memory, copies + i * sizeof (uint64_t)), registers);
}

/* In 3.11 the anchor is a _PyCFrame, which points to the frame that was running. */
static bool
was_current (ProcessMemory *memory, const PythonLayout *layout, uint64_t code, const SampledCall *call)
{
  const uint64_t cframe = call->locals.start + (uint32_t) (call->anchor - call->locals.start);
  uint64_t frame;

  return layout->frame_is_entry != 0 &&
         stack_copy_read (&call->locals, cframe + layout->cframe_frame, &frame) &&
         process_memory_read_word (memory, frame + layout->frame_code) == code;
}

bool
python_recheck (Runtime *runtime, RuntimeFrame *frame, const SampledCall *call)
{
  const PythonLayout *layout = (const PythonLayout *) runtime->process.layout;
  ProcessMemory *memory = runtime->memory;
  const bool is_inline = layout->version >= PYTHON_3_11;
  const uint32_t position_unit = !is_inline && layout->version >= PYTHON_3_10 ? INSTRUCTION_BYTES : 1;
  const uint64_t object =
      is_inline ? frame->code : process_memory_read_word (memory, frame->code + CODE_BYTECODE);
  const uint64_t start = object + (is_inline ? layout->code_instructions : BYTES_TEXT);
  const uint64_t length = process_memory_read_word (memory, object + layout->object_size);
  Search search = {
    .size = length * (is_inline ? INSTRUCTION_BYTES : 1),
    .late_offset = (int64_t) frame->position * position_unit - layout->code_instructions,
    .offset = -1,
  };
  uint64_t word;

  if (length == 0 || length > MAX_BYTECODE_BYTES)
    return false;
  try_registers (&search, start, call->registers);
  if (!search.is_found && layout->code_copies != 0)
    try_copies (&search, memory, process_memory_read_word (memory, frame->code + layout->code_copies),
                call->registers);

  /* Some builds move the register to the stack during a call. */
  if (!search.is_found && was_current (memory, layout, frame->code, call))
    for (uint64_t at = call->locals.start; stack_copy_read (&call->locals, at, &word); at += sizeof word)
      try_word (&search, start, word);
  if (search.offset >= 0)
    frame->position = (uint32_t) (search.offset + layout->code_instructions) / position_unit;
  return search.is_found;
}

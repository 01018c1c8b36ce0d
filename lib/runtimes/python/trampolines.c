#include "lib/runtimes/python/trampolines.h"

#include "lib/util/id-map.h"

/* sub $8, %rsp; call *%rcx; add $8, %rsp; ret. Later releases keep a frame pointer, and need no help. */
static const uint8_t trampoline[] = { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3 };

static const struct
{
  uint8_t offset;
  uint8_t frame_bytes;
} instructions[] = { { 6, 16 }, { 0, 8 }, { 4, 16 }, { 10, 8 } };

static uint8_t
measure_frame (ProcessMemory *memory, uint64_t pc)
{
  uint8_t code[sizeof trampoline];

  for (size_t i = 0; i < G_N_ELEMENTS (instructions); i++)
    if (process_memory_read (memory, pc - instructions[i].offset, code, sizeof code) &&
        memcmp (code, trampoline, sizeof code) == 0)
      return instructions[i].frame_bytes;
  return 0;
}

bool
python_trampolines_step (PythonTrampolines *self,
                         ProcessMemory *memory,
                         const VisitedFrame *frame,
                         StepResult *result)
{
  const Processor *processor = frame->processor;
  const uint64_t pc = frame->registers->values[processor->pc];
  const size_t place = hash_u64 (pc) % N_PYTHON_TRAMPOLINE_PLACES;

  if (self->addresses[place] != pc)
    {
      self->addresses[place] = pc;
      self->frame_bytes[place] = measure_frame (memory, pc);
    }
  if (self->frame_bytes[place] == 0)
    return false;

  Rule rule = processor->entry_rule;

  rule.cfa_offset = self->frame_bytes[place];
  *result = step_by_plain_rule (processor, frame->registers, frame->stack, &rule);
  return true;
}

#include "lib/capture/bpf/reader.h"

#include "lib/capture/bpf/table-loader.h"

struct KernelReader
{
  RunState *run;
  TableLoader *tables;
  TableMiss miss;
  UserState user_state;
  uint64_t registers[MAX_REGISTERS];
  uint64_t addresses[MAX_RECORD_BYTES / sizeof (uint64_t)];
  uint32_t stack_pointers[MAX_STACK_POINTERS];
  RuntimeFrame frames[MAX_RECORD_BYTES / sizeof (RuntimeFrame)];
};

KernelReader *
kernel_reader_new (KernelPrograms *programs, RunState *run)
{
  KernelReader *self = g_new0 (KernelReader, 1);

  self->run = run;
  self->tables = table_loader_new (programs);
  return self;
}

void
kernel_reader_free (KernelReader *self)
{
  if (self == NULL)
    return;
  table_loader_free (self->tables);
  g_free (self);
}

static bool
read_bytes (Cursor *cursor, void *to, size_t size)
{
  const uint8_t *bytes = cursor_bytes (cursor, size);

  if (bytes != NULL)
    memcpy (to, bytes, size);
  return bytes != NULL;
}

static bool
read_hand_over (KernelReader *self, Cursor *bytes)
{
  HandOver hand_over;

  if (!read_bytes (bytes, &hand_over, sizeof hand_over))
    return false;
  self->miss = hand_over.miss;
  self->user_state = (UserState){
    .arch = hand_over.is_32_bit ? ARCH_X86 : ARCH_X86_64,
    .register_mask = processor_store_registers (&processor_x86_64, &hand_over.registers, self->registers),
    .registers = self->registers,
    .stack = cursor_bytes (bytes, hand_over.copy_bytes),
    .stack_size = hand_over.copy_bytes,
    .asked_size = hand_over.asked_bytes,
  };
  return !bytes->failed;
}

static bool
read_runtime_part (KernelReader *self, Cursor *bytes, RuntimeStack *stack)
{
  RuntimePart part;

  if (!read_bytes (bytes, &part, sizeof part) ||
      part.n_stack_pointers > G_N_ELEMENTS (self->stack_pointers) ||
      part.n_frames > G_N_ELEMENTS (self->frames))
    return false;
  *stack = (RuntimeStack){ self->frames,         part.n_frames,         (RuntimeStep) part.end,
                           self->stack_pointers, part.n_stack_pointers, false };
  return read_bytes (bytes, self->stack_pointers, (part.n_stack_pointers + 1U) / 2 * sizeof (uint64_t)) &&
         read_bytes (bytes, self->frames, part.n_frames * sizeof (RuntimeFrame));
}

bool
kernel_reader_read (KernelReader *self, Cursor bytes, KernelRecord *record)
{
  RecordHeader header;

  self->miss.key = 0;
  if (!read_bytes (&bytes, &header, sizeof header))
    return false;

  const uint32_t n_addresses = (uint32_t) header.n_kernel + header.n_user;

  record->role = header.role;
  record->runtime_type = (RuntimeType) header.runtime;
  record->payload = cursor_slice (&bytes, header.payload_bytes);
  record->stack = (EventStack){
    .addresses = self->addresses,
    .n_addresses = n_addresses,
    .n_kernel = header.n_kernel,
    .user_state = header.end >= WALK_RESUME ? &self->user_state : NULL,
    .end = header.end == WALK_TOO_DEEP    ? STACK_CUT_DEPTH
           : header.end == WALK_SHORTENED ? STACK_CUT_BEHIND
                                          : STACK_WHOLE,
    .is_unwound = header.end != WALK_RESTART,
  };
  if (bytes.failed || n_addresses > G_N_ELEMENTS (self->addresses) ||
      !read_bytes (&bytes, self->addresses, n_addresses * sizeof (uint64_t)))
    return false;

  /* What was shortened may be a chain of frame pointers, which has no marks. */
  if (header.end == WALK_SHORTENED && header.n_user > 0)
    self->addresses[header.n_kernel] |= UNWIND_EXACT;
  return (header.runtime <= RUNTIME_ON_STACK || read_runtime_part (self, &bytes, &record->runtime)) &&
         (header.end < WALK_RESUME || read_hand_over (self, &bytes));
}

void
kernel_reader_answer_miss (KernelReader *self, const PerfStamp *stamp)
{
  if (G_LIKELY (self->miss.key == 0) || stamp->pid <= 0)
    return;

  Event event = event_init (EVENT_SAMPLE);

  event.pid = stamp->pid;
  event.tid = stamp->tid;
  event.time_ns = stamp->time_ns;
  table_loader_take_miss (self->tables, unwinder_get_rules (self->run->unwinder),
                          process_table_get_thread (self->run->processes, &event, NULL)->process,
                          &self->miss);
}

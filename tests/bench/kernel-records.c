#include "tests/bench/kernel-records.h"

#include "bpf/interface.h"
#include "lib/formats/perf/decoder.h"
#include "lib/model/run-state.h"

enum
{
  WORD = sizeof (uint64_t),
  OUTPUT_FIELDS =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
};

/* A sample with OUTPUT_FIELDS, up to its raw bytes. */
typedef struct __attribute__ ((packed))
{
  struct perf_event_header perf;
  uint64_t id;
  int32_t pid;
  int32_t tid;
  int64_t time_ns;
  uint64_t cpu;
  uint32_t raw_bytes;
} OutputStart;

typedef struct
{
  Playlist *list;
  RunState *run;
  Played *item;
} Unwinding;

static void
replace_sample (const Unwinding *self, const Event *event)
{
  const EventStack *stack = &event->sample.stack;
  Process *process = process_table_get_thread (self->run->processes, event, NULL)->process;
  const UnwoundStack user =
      stack->user_state != NULL ? unwinder_unwind (self->run->unwinder, process, stack) : (UnwoundStack){ 0 };
  const RecordHeader header = { .payload_bytes = sizeof (TimerTick),
                                .n_kernel = stack->n_kernel,
                                .n_user = user.n_addresses };
  const TimerTick tick = { .period = NS_PER_SECOND / 1000 };
  const uint32_t padding = 0;
  const size_t raw_bytes =
      sizeof header + sizeof tick + (header.n_kernel + header.n_user) * WORD + sizeof padding;
  const size_t size = sizeof (OutputStart) + raw_bytes;
  const OutputStart start = {
    .perf = { .type = PERF_RECORD_SAMPLE, .size = size },
    .pid = event->pid,
    .tid = event->tid,
    .raw_bytes = raw_bytes,
  };
  g_autoptr (GByteArray) bytes = g_byte_array_new ();

  g_byte_array_append (bytes, (const guint8 *) &start, sizeof start);
  g_byte_array_append (bytes, (const guint8 *) &header, sizeof header);
  g_byte_array_append (bytes, (const guint8 *) &tick, sizeof tick);
  g_byte_array_append (bytes, (const guint8 *) stack->addresses, stack->n_kernel * WORD);
  g_byte_array_append (bytes, (const guint8 *) user.addresses, user.n_addresses * WORD);
  g_byte_array_append (bytes, (const guint8 *) &padding, sizeof padding);

  const char *kept = g_string_chunk_insert_len (self->list->made, (const char *) bytes->data, bytes->len);

  self->item->record.body = cursor_init (kept + PERF_HEADER_BYTES, size - PERF_HEADER_BYTES, G_BYTE_ORDER);
}

static void
take_event (const Event *event, gpointer data)
{
  const Unwinding *self = data;

  if (event->type == EVENT_SAMPLE)
    replace_sample (self, event);
  else if (event->type == EVENT_MAP || event->type == EVENT_FORK || event->type == EVENT_EXEC)
    process_table_apply (self->run->processes, event);
}

void
kernel_records_replace_samples (Playlist *list)
{
  g_autoptr (RunState) run = run_state_new (&(MachineOptions){ .proc_dir = (char *) "/dev/null" }, true);
  Unwinding unwinding = { list, run, NULL };
  g_autoptr (PerfEventTable) events = perf_event_table_new ();
  g_autoptr (PerfDecoder) decoder = perf_decoder_new (events, (EventSink){ take_event, &unwinding });

  perf_event_table_add (events, &list->attr)->kind = &kind_cpu;
  perf_decoder_set_arch (decoder, ARCH_X86_64);
  for (guint i = 0; i < list->items->len; i++)
    {
      unwinding.item = &g_array_index (list->items, Played, i);
      perf_decoder_decode (&unwinding.item->record, decoder);
    }
  list->sample_attr = (PerfAttr){ .sample_type = OUTPUT_FIELDS };
}

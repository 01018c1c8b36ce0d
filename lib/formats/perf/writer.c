/* Writes a recording as the records that the kernel would have given for it, in either layout. */
#include "lib/formats/perf/writer.h"

#include <sys/mman.h>

#include "lib/formats/common/task-ids.h"
#include "lib/formats/perf/decoder.h"
#include "lib/formats/perf/head.h"

enum
{
  ROUND_BYTES = 1 << 20,
  MAX_CHAIN_ADDRESSES = 8160, /* with the other fields and the markers, that fills a record */
};

/* A sample's timestamp and location, for sorting the samples of all kinds together. */
typedef struct
{
  int64_t time_ns;
  uint32_t event;
  uint32_t index;
} SampleRef;

/* The addresses that frames have in one type of binary; none if `end` is 0. */
typedef struct
{
  uint64_t start;
  uint64_t end;
} Range;

typedef struct
{
  const Recording *recording;
  const Catalog *catalog;
  Layout *layout;
  PerfHead head;
  KindId *kinds;
  TaskIds ids;
  GArray *refs;
  Range kernel;
  Range anonymous;

  GByteArray *bytes; /* the records of this round */
  Output *output;    /* NULL during the pass that only measures the records */
  uint64_t size;
} Writer;

static void
writer_clear (Writer *self)
{
  layout_free (self->layout);
  g_free (self->kinds);
  task_ids_clear (&self->ids);
  g_clear_pointer (&self->refs, g_array_unref);
  g_clear_pointer (&self->bytes, g_byte_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

/* Preparing */

static void
list_kinds (Writer *self, KindId first)
{
  const uint32_t n_kinds = recording_get_n_kinds (self->recording);
  uint32_t n_listed = 0;

  self->kinds = g_new (KindId, n_kinds);
  if (first != ID_NONE)
    self->kinds[n_listed++] = first;
  for (KindId kind = 0; kind < n_kinds; kind++)
    if (kind != first)
      self->kinds[n_listed++] = kind;
  self->head = (PerfHead){ self->recording, self->layout, self->kinds, n_kinds, NULL };
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  const int64_t left = ((const SampleRef *) a)->time_ns;
  const int64_t right = ((const SampleRef *) b)->time_ns;

  return (left > right) - (left < right);
}

static void
order_samples (Writer *self)
{
  self->refs = g_array_new (FALSE, FALSE, sizeof (SampleRef));
  for (uint32_t event = 0; event < self->head.n_kinds; event++)
    {
      const Samples *samples = recording_get_samples (self->recording, self->kinds[event]);

      for (size_t i = 0; i < samples_get_length (samples); i++)
        {
          const SampleRef ref = { samples_get (samples, i).time_ns, event, (uint32_t) i };

          g_array_append_val (self->refs, ref);
        }
    }
  g_array_sort (self->refs, compare_times);
}

static void
range_cover (Range *self, uint64_t address)
{
  self->start = self->end != 0 ? MIN (self->start, address - 1) : address - 1;
  self->end = MAX (self->end, MIN (address, UINT64_MAX - 1) + 1);
}

static void
find_ranges (Writer *self)
{
  for (FrameId id = 0; id < catalog_get_n_frames (self->catalog); id++)
    {
      const ModuleId module = catalog_get_frame (self->catalog, id)->module;
      const BinaryType type = layout_classify_frame (self->catalog, id);
      const uint64_t address = layout_get_address (self->layout, id);

      if (type == BINARY_FILE || address == 0)
        continue;
      range_cover (type == BINARY_KERNEL ? &self->kernel : &self->anonymous, address);
      if (type == BINARY_KERNEL && module != ID_NONE)
        self->head.kernel_build_id = &catalog_get_module (self->catalog, module)->build_id;
    }
}

/* A kernel function from whose address a reader can work out the kernel's load address; or NULL. The first
 * one in the stash is an entry point, so its name is unique. */
static const Function *
find_anchor (const Writer *self)
{
  const StackStash *stash = recording_get_stash (self->recording);

  for (StackId stack = STACK_ROOT + 1; stack < stack_stash_get_n_nodes (stash); stack++)
    {
      const FrameId id = stack_stash_get_node (stash, stack).frame;
      const ModuleId module = catalog_get_frame (self->catalog, id)->module;
      const Naming *naming = catalog_get_naming (self->catalog, id);

      if (module == ID_NONE || catalog_get_module (self->catalog, module)->type != BINARY_KERNEL ||
          naming->n_locations == 0)
        continue;

      const Function *function = catalog_get_function (self->catalog, naming->locations[0].function);

      if (function->module == module && !(function->flags & FUNCTION_UNNAMED) && function->start != 0)
        return function;
    }
  return NULL;
}

/* Records */

static void
flush (Writer *self)
{
  if (self->output != NULL)
    output_write (self->output, self->bytes->data, self->bytes->len);
  self->size += self->bytes->len;
  g_byte_array_set_size (self->bytes, 0);
}

static void
put_task (Writer *self, int32_t pid, int32_t tid)
{
  perf_put_u32 (self->bytes, (uint32_t) pid);
  perf_put_u32 (self->bytes, (uint32_t) tid);
}

static void
put_stamp (Writer *self, uint32_t event, PerfStamp stamp)
{
  const uint64_t fields = perf_head_get_sample_type (&self->head, event);

  put_task (self, stamp.pid, stamp.tid);
  if (fields & PERF_SAMPLE_TIME)
    perf_put_u64 (self->bytes, (uint64_t) MAX (stamp.time_ns, 0));
  if (fields & PERF_SAMPLE_CPU)
    {
      perf_put_u32 (self->bytes, (uint32_t) stamp.cpu);
      perf_put_u32 (self->bytes, 0);
    }
}

/* Non-sample records belong to the first event and have timestamp 0, like those that perf synthesizes. */
static void
end_side_record (Writer *self, size_t start)
{
  put_stamp (self, 0, (PerfStamp){ 0 });
  perf_put_u64 (self->bytes, 1);
  perf_end_record (self->bytes, start);
  if (self->bytes->len > ROUND_BYTES)
    flush (self);
}

static void
put_map (Writer *self, int32_t pid, const EventMap *map)
{
  const bool has_id = map->build_id.size > 0 && map->build_id.size <= PERF_BUILD_ID_BYTES;
  const uint16_t mode = pid == PID_UNKNOWN ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  const size_t start = perf_begin_record (self->bytes, PERF_RECORD_MMAP2,
                                          mode | (has_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
  uint8_t identity[PERF_BUILD_ID_FIELD_BYTES] = { has_id ? map->build_id.size : 0 };

  memcpy (identity + sizeof identity - PERF_BUILD_ID_BYTES, map->build_id.bytes, identity[0]);
  put_task (self, pid, MAX (pid, 0));
  perf_put_u64 (self->bytes, map->start);
  perf_put_u64 (self->bytes, map->end - map->start);
  perf_put_u64 (self->bytes, map->offset);
  g_byte_array_append (self->bytes, identity, sizeof identity);
  perf_put_u32 (self->bytes, PROT_READ | PROT_EXEC);
  perf_put_u32 (self->bytes, MAP_PRIVATE);
  perf_put_text (self->bytes, map->path);
  end_side_record (self, start);
}

static void
put_kernel_map (Writer *self)
{
  const Function *anchor = find_anchor (self);
  g_autofree char *path = g_strconcat (PERF_KERNEL_PATH, anchor != NULL ? anchor->name : "_text", NULL);
  const EventMap map = {
    .start = self->kernel.start,
    .end = self->kernel.end,
    .offset = anchor != NULL ? anchor->start : 0,
    .path = path,
  };

  put_map (self, PID_UNKNOWN, &map);
}

static void
put_name (Writer *self, int32_t pid, int32_t tid, const char *name)
{
  if (name == NULL)
    return;

  const size_t start = perf_begin_record (self->bytes, PERF_RECORD_COMM, 0);

  put_task (self, pid, tid);
  perf_put_text (self->bytes, name);
  end_side_record (self, start);
}

static void
put_process (Writer *self, ProcessId process)
{
  const int32_t pid = self->ids.pids[process];
  size_t n_maps;
  const EventMap *maps = layout_get_maps (self->layout, process, &n_maps);

  put_name (self, pid, pid, recording_get_process (self->recording, process).name);

  /* This makes perf look for the process's JIT map. The files replace the parts that they overlap. */
  if (self->anonymous.end != 0)
    put_map (self, pid,
             &(EventMap){ .start = self->anonymous.start, .end = self->anonymous.end, .path = "//anon" });
  for (size_t i = 0; i < n_maps; i++)
    put_map (self, pid, &maps[i]);
}

static void
put_thread (Writer *self, ThreadId id)
{
  const RecordedThread thread = recording_get_thread (self->recording, id);
  const int32_t pid = self->ids.pids[thread.process];

  if (self->ids.tids[id] != pid)
    put_name (self, pid, self->ids.tids[id],
              thread.name != NULL ? thread.name
                                  : recording_get_process (self->recording, thread.process).name);
}

static void
put_losses (Writer *self)
{
  const uint64_t n_lost = recording_sum_losses (self->recording, LOSS_LOST).n_samples;

  if (n_lost == 0)
    return;

  const size_t start = perf_begin_record (self->bytes, PERF_RECORD_LOST, 0);

  perf_put_u64 (self->bytes, 1);
  perf_put_u64 (self->bytes, n_lost);
  end_side_record (self, start);
}

static void
put_half (Writer *self, uint64_t marker, const uint64_t *addresses, uint32_t n_addresses)
{
  if (n_addresses == 0)
    return;
  perf_put_u64 (self->bytes, marker);
  g_byte_array_append (self->bytes, (const guint8 *) addresses, n_addresses * sizeof (uint64_t));
}

/* lib/formats/perf/chain.h describes how a truncated stack is marked. */
static void
put_chain (Writer *self, const EventStack *stack)
{
  const uint32_t n_addresses = MIN (stack->n_addresses, MAX_CHAIN_ADDRESSES);
  const uint32_t n_kernel = MIN (stack->n_kernel, n_addresses);
  const StackEnd end = n_addresses < stack->n_addresses ? STACK_CUT_DEPTH : stack->end;
  const uint32_t n_end_markers = end != STACK_WHOLE ? end + 1 : 0;

  perf_put_u64 (self->bytes, (n_kernel > 0) + (n_addresses > n_kernel) + n_addresses + n_end_markers);
  put_half (self, PERF_CONTEXT_KERNEL, stack->addresses, n_kernel);
  if (n_addresses > n_kernel)
    put_half (self, PERF_CONTEXT_USER, stack->addresses + n_kernel, n_addresses - n_kernel);
  for (uint32_t i = 0; i < n_end_markers; i++)
    perf_put_u64 (self->bytes, PERF_CONTEXT_USER);
}

static void
put_sample (Writer *self, const SampleRef *ref)
{
  const Sample sample =
      samples_get (recording_get_samples (self->recording, self->kinds[ref->event]), ref->index);
  const EventStack stack = layout_get_stack (self->layout, sample.stack);
  const PerfStamp stamp = {
    .pid = self->ids.pids[recording_get_thread (self->recording, sample.thread).process],
    .tid = self->ids.tids[sample.thread],
    .cpu = sample.cpu,
    .time_ns = sample.time_ns,
  };
  const size_t start = perf_begin_record (
      self->bytes, PERF_RECORD_SAMPLE, stack.n_kernel > 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);

  perf_put_u64 (self->bytes, ref->event + 1);
  perf_put_u64 (self->bytes, stack.n_addresses > 0 ? stack.addresses[0] : 0);
  put_stamp (self, ref->event, stamp);
  perf_put_u64 (self->bytes, sample.weight);
  put_chain (self, &stack);
  perf_end_record (self->bytes, start);
}

static void
finish_round (Writer *self)
{
  perf_end_record (self->bytes, perf_begin_record (self->bytes, PERF_TOOL_FINISHED_ROUND, 0));
  flush (self);
}

/* Returns the size of the records. With a NULL `output`, only measures them. */
static uint64_t
write_records (Writer *self, Output *output)
{
  self->output = output;
  self->size = 0;
  if (self->kernel.end != 0)
    put_kernel_map (self);
  for (ProcessId id = 0; id < recording_get_n_processes (self->recording); id++)
    put_process (self, id);
  for (ThreadId id = 0; id < recording_get_n_threads (self->recording); id++)
    put_thread (self, id);
  put_losses (self);

  for (guint i = 0; output != NULL ? output_wants_row (output, i, self->refs->len) : i < self->refs->len; i++)
    {
      put_sample (self, &g_array_index (self->refs, SampleRef, i));
      if (self->bytes->len > ROUND_BYTES)
        finish_round (self);
    }
  finish_round (self);
  return self->size;
}

static bool
write_perf_data (const WriteJob *job, bool is_pipe, GError **error)
{
  g_auto (Writer) self = { .recording = job->recording, .catalog = recording_get_catalog (job->recording) };
  g_autoptr (GByteArray) start = g_byte_array_new ();
  g_autoptr (GByteArray) end = g_byte_array_new ();

  if (recording_get_n_kinds (job->recording) == 0)
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "perf.data holds samples, and this profile has none");
  self.layout = layout_new (job->recording, format_perf.title, error);
  if (self.layout == NULL)
    return false;
  self.bytes = g_byte_array_new ();
  task_ids_init (&self.ids, job->recording);
  list_kinds (&self, job->kind);
  order_samples (&self);
  find_ranges (&self);

  /* The file layout starts with the size of its records, and an output cannot seek. */
  if (is_pipe)
    perf_head_put_pipe_start (&self.head, start);
  else
    perf_head_put_file_parts (&self.head, write_records (&self, NULL), start, end);
  output_write (job->output, start->data, start->len);
  write_records (&self, job->output);
  if (!is_pipe)
    output_write (job->output, end->data, end->len);
  return true;
}

bool
perf_data_write_file (const WriteJob *job, GError **error)
{
  return write_perf_data (job, false, error);
}

bool
perf_data_write_pipe (const WriteJob *job, GError **error)
{
  return write_perf_data (job, true, error);
}

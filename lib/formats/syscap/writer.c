/* Gives each function a made-up address and embeds the table that names them, so Sysprof shows our names,
 * inlined functions too, with none of the binaries. Numbers are little-endian. Only frame types that
 * Sysprof 3 knows are written: it stops at any other. */

#include <inttypes.h>

#include "lib/formats/common/function-stacks.h"
#include "lib/formats/common/sample-tally.h"
#include "lib/formats/common/task-ids.h"
#include "lib/formats/syscap/syscap.h"
#include "lib/util/sort.h"

#define USER_BASE UINT64_C (0x10000)
#define KERNEL_BASE UINT64_C (0xffff800000000000)
#define FUNCTION_SPACING UINT64_C (16)

enum
{
  CHUNK_BYTES = 16000,
  MAX_TEXT_BYTES = 65000,
  MAX_ADDRESSES = (SYSCAP_MAX_FRAME_BYTES - SYSCAP_FRAME_HEADER_BYTES) / sizeof (uint64_t) - 1,
  UNTIMED_STEP_NS = 1000000,
};

typedef struct
{
  Output *output;
  const Recording *recording;
  const Catalog *catalog;
  const Samples *samples; /* or NULL */
  TaskIds ids;
  SampleTally tally;
  int64_t start_ns;
  int64_t end_ns;
  GByteArray *body;  /* of the frame being built */
  GArray *functions; /* of FunctionId: the current stack */
} Writer;

static void
writer_clear (Writer *self)
{
  task_ids_clear (&self->ids);
  g_byte_array_unref (self->body);
  g_array_unref (self->functions);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

static void
put_number (GByteArray *bytes, uint64_t value, size_t size)
{
  const uint64_t ordered = GUINT64_TO_LE (value);

  g_byte_array_append (bytes, (const guint8 *) &ordered, (guint) size);
}

static void
put_zeros (GByteArray *bytes, size_t size)
{
  for (size_t i = 0; i < size; i++)
    put_number (bytes, 0, 1);
}

/* At most `size` bytes with the NUL, cut between two characters. Gives the number written. */
static size_t
put_text (GByteArray *bytes, const char *text, size_t size)
{
  const char *start = text != NULL ? text : "";
  const char *end;

  g_utf8_validate (start, (gssize) strnlen (start, size - 1), &end);
  g_byte_array_append (bytes, (const guint8 *) start, (guint) (end - start));
  put_zeros (bytes, 1);
  return (size_t) (end - start) + 1;
}

static void
put_field (GByteArray *bytes, const char *text, size_t size)
{
  put_zeros (bytes, size - put_text (bytes, text, size));
}

/* Writes the body `count` times as a frame, and empties it. */
static void
write_frames (Writer *self, SyscapType type, int32_t cpu, int32_t pid, int64_t time_ns, uint64_t count)
{
  put_zeros (self->body, -self->body->len % SYSCAP_ALIGNMENT);

  const size_t size = self->body->len;

  put_number (self->body, SYSCAP_FRAME_HEADER_BYTES + size, sizeof (uint16_t));
  put_number (self->body, (uint64_t) cpu, sizeof (int16_t));
  put_number (self->body, (uint64_t) pid, sizeof (int32_t));
  put_number (self->body, (uint64_t) time_ns, sizeof (int64_t));
  put_number (self->body, type, SYSCAP_ALIGNMENT);
  for (uint64_t i = 0; i < count; i++)
    {
      output_write (self->output, self->body->data + size, SYSCAP_FRAME_HEADER_BYTES);
      output_write (self->output, self->body->data, size);
    }
  g_byte_array_set_size (self->body, 0);
}

static void
write_general_frame (Writer *self, SyscapType type)
{
  write_frames (self, type, CPU_UNKNOWN, PID_UNKNOWN, self->start_ns, 1);
}

static void
write_header (Writer *self)
{
  g_autoptr (GByteArray) header = g_byte_array_new ();

  g_byte_array_append (header, (const guint8 *) SYSCAP_MAGIC, strlen (SYSCAP_MAGIC));
  put_number (header, SYSCAP_VERSION, 1);
  put_number (header, true, 3); /* little-endian */
  put_field (header, recording_find_fact (self->recording, FACT_STARTED), SYSCAP_DATE_BYTES);
  put_number (header, (uint64_t) self->start_ns, sizeof (int64_t));
  put_number (header, (uint64_t) self->end_ns, sizeof (int64_t));
  put_zeros (header, SYSCAP_HEADER_BYTES - header->len);
  output_write (self->output, header->data, header->len);
}

static void
write_metadata (Writer *self, const char *key, const char *value)
{
  if (value == NULL)
    return;
  put_field (self->body, key, SYSCAP_METADATA_KEY_BYTES);
  put_text (self->body, value, MAX_TEXT_BYTES);
  write_general_frame (self, SYSCAP_METADATA);
}

static void
write_file (Writer *self, const char *path, const void *bytes, size_t size)
{
  for (size_t done = 0; done < size; done += CHUNK_BYTES)
    {
      const size_t length = MIN (size - done, CHUNK_BYTES);

      put_number (self->body, done + length == size, sizeof (uint16_t));
      put_number (self->body, length, sizeof (uint16_t));
      put_field (self->body, path, SYSCAP_PATH_BYTES);
      g_byte_array_append (self->body, (const guint8 *) bytes + done, (guint) length);
      write_general_frame (self, SYSCAP_FILE_CHUNK);
    }

  /* When Sysprof 3 looks for one file, it skips the frame after a chunk of another. */
  write_general_frame (self, SYSCAP_TIMESTAMP);
}

static bool
is_kernel (const Writer *self, FunctionId function)
{
  return catalog_get_function (self->catalog, function)->flags & FUNCTION_KERNEL;
}

static uint64_t
get_address (const Writer *self, FunctionId function)
{
  return (is_kernel (self, function) ? KERNEL_BASE : USER_BASE) + function * FUNCTION_SPACING;
}

static int32_t
get_pid (const Writer *self, const Sample *sample)
{
  return self->ids.pids[recording_get_thread (self->recording, sample->thread).process];
}

/* One entry of the table of symbols. */
typedef struct
{
  uint64_t order; /* by pid, then by address */
  int32_t pid;
  FunctionId function;
} Use;

/* Each function that a process has on a stack, in the order in which Sysprof searches them. */
static GArray *
list_uses (Writer *self)
{
  g_autofree bool *is_listed = g_new0 (bool, stack_stash_get_n_nodes (recording_get_stash (self->recording)));
  GArray *uses = g_array_new (FALSE, FALSE, sizeof (Use));
  g_auto (IdMap) seen = { 0 };

  for (size_t i = 0; i < samples_get_length (self->samples); i++)
    {
      const Sample sample = samples_get (self->samples, i);

      if (is_listed[sample.stack])
        continue;
      is_listed[sample.stack] = true;
      list_stack_functions (self->recording, sample.stack, self->functions);

      /* A stack that is too long for a frame ends in this one. */
      g_array_append_vals (self->functions, &(FunctionId){ FUNCTION_ID_TRUNCATED }, 1);

      const int32_t pid = get_pid (self, &sample);

      for (guint depth = 0; depth < self->functions->len; depth++)
        {
          const FunctionId function = g_array_index (self->functions, FunctionId, depth);
          const Use use = { id_pair ((uint32_t) pid << 1 | is_kernel (self, function), function), pid,
                            function };

          if (id_map_lookup (&seen, use.order) != ID_NONE)
            continue;
          id_map_insert (&seen, use.order, 0);
          g_array_append_val (uses, use);
        }
    }
  sort_by_leading_u64 (uses);
  return uses;
}

/* The name, and after it the tag. */
static void
put_function (const Writer *self, GByteArray *texts, const Function *function)
{
  const char *module = catalog_get_module_name (self->catalog, function);
  const bool is_inlined = function->flags & FUNCTION_INLINED;
  g_autofree char *tag = g_strconcat (module != NULL ? module : "", module != NULL && is_inlined ? " " : "",
                                      is_inlined ? SYSCAP_INLINED_TAG : "", NULL);

  put_text (texts, function->name, SIZE_MAX);
  put_text (texts, tag, SYSCAP_PATH_BYTES);
}

/* Sysprof 3 names the kernel's functions from the table, and later versions from kallsyms. */
static void
write_symbols (Writer *self)
{
  g_autoptr (GArray) uses = list_uses (self);
  g_autoptr (GByteArray) table = g_byte_array_new ();
  g_autoptr (GByteArray) texts = g_byte_array_new ();
  g_autoptr (GString) kallsyms = g_string_new (NULL);
  g_autofree uint32_t *offsets = g_new0 (uint32_t, catalog_get_n_functions (self->catalog));

  for (guint i = 0; i < uses->len; i++)
    {
      const Use *use = &g_array_index (uses, Use, i);
      const Function *function = catalog_get_function (self->catalog, use->function);
      const bool has_tag = function->module != ID_NONE || function->flags & FUNCTION_INLINED;

      if (offsets[use->function] == 0)
        {
          offsets[use->function] = (uses->len + 1) * SYSCAP_SYMBOL_BYTES + texts->len;
          put_function (self, texts, function);
        }
      put_number (table, get_address (self, use->function), sizeof (uint64_t));
      put_number (table, get_address (self, use->function) + 1, sizeof (uint64_t));
      put_number (table, (uint64_t) use->pid, sizeof (uint32_t));
      put_number (table, offsets[use->function], sizeof (uint32_t));
      put_number (table, has_tag ? offsets[use->function] + strlen (function->name) + 1 : 0,
                  sizeof (uint64_t));
    }
  put_zeros (table, SYSCAP_SYMBOL_BYTES);
  g_byte_array_append (table, texts->data, texts->len);
  put_zeros (table, 1);
  write_file (self, SYSCAP_SYMBOLS_FILE, table->data, table->len);

  for (FunctionId id = 0; id < catalog_get_n_functions (self->catalog); id++)
    if (offsets[id] != 0 && is_kernel (self, id))
      g_string_append_printf (kallsyms, "%016" PRIx64 " T %s\n", get_address (self, id),
                              catalog_get_function (self->catalog, id)->name);
  write_file (self, SYSCAP_KALLSYMS_FILE, kallsyms->str, kallsyms->len);
}

/* An empty name with timestamp 0 means "no process" to our reader. */
static void
write_processes (Writer *self)
{
  for (ProcessId id = 0; id < recording_get_n_processes (self->recording); id++)
    {
      const char *name = recording_get_process (self->recording, id).name;

      put_text (self->body, name, MAX_TEXT_BYTES);
      write_frames (self, SYSCAP_PROCESS, CPU_UNKNOWN, self->ids.pids[id], name != NULL ? self->start_ns : 0,
                    1);
    }
}

static void
put_stack (Writer *self, StackId stack)
{
  uint64_t context = 0;
  guint n_addresses = 0;

  list_stack_functions (self->recording, stack, self->functions);
  for (guint i = 0; i < self->functions->len; i++)
    {
      /* Room for this function, and for the last one, each with a marker. */
      const bool is_full = n_addresses + 4 > MAX_ADDRESSES;
      const FunctionId function =
          is_full ? FUNCTION_ID_TRUNCATED : g_array_index (self->functions, FunctionId, i);
      const uint64_t wanted = is_kernel (self, function) ? SYSCAP_CONTEXT_KERNEL : SYSCAP_CONTEXT_USER;

      if (wanted != context)
        put_number (self->body, wanted, sizeof (uint64_t));
      put_number (self->body, get_address (self, function), sizeof (uint64_t));
      n_addresses += 1 + (wanted != context);
      context = wanted;
      if (is_full)
        break;
    }

  const uint16_t count = GUINT16_TO_LE (n_addresses);

  memcpy (self->body->data, &count, sizeof count);
}

static void
write_samples (Writer *self)
{
  for (size_t i = 0; output_wants_row (self->output, i, samples_get_length (self->samples)); i++)
    {
      const Sample sample = samples_get (self->samples, i);

      put_zeros (self->body, sizeof (uint32_t)); /* for the number of addresses */
      put_number (self->body, (uint64_t) self->ids.tids[sample.thread], sizeof (int32_t));
      put_stack (self, sample.stack);
      write_frames (self, SYSCAP_SAMPLE, sample.cpu, get_pid (self, &sample),
                    sample.time_ns != TIME_UNKNOWN ? sample.time_ns
                                                   : self->start_ns + (int64_t) i * UNTIMED_STEP_NS,
                    sample_tally_take (&self->tally, sample.weight));
    }
}

static void
write_marks (Writer *self)
{
  for (size_t i = 0; i < recording_get_n_marks (self->recording); i++)
    {
      const Mark *mark = recording_get_mark (self->recording, i);

      put_number (self->body, (uint64_t) mark->duration_ns, sizeof (int64_t));
      put_field (self->body, mark->group, SYSCAP_MARK_GROUP_BYTES);
      put_field (self->body, mark->name, SYSCAP_MARK_NAME_BYTES);
      put_text (self->body, mark->message, MAX_TEXT_BYTES);
      write_frames (self, SYSCAP_MARK, CPU_UNKNOWN, mark->pid, mark->start_ns, 1);
    }
}

/* The file's ids count from 1. */
static void
write_counters (Writer *self)
{
  for (CounterId id = 0; id < recording_get_n_counters (self->recording); id++)
    {
      const Counter *counter = recording_get_counter (self->recording, id);

      put_number (self->body, 1, SYSCAP_ALIGNMENT);
      put_field (self->body, counter->group, SYSCAP_COUNTER_NAME_BYTES);
      put_field (self->body, counter->name, SYSCAP_COUNTER_NAME_BYTES);
      put_zeros (self->body, SYSCAP_COUNTER_DESCRIPTION_BYTES);
      put_number (self->body, id + 1, 3);
      put_number (self->body, SYSCAP_COUNTER_IS_DOUBLE, 1);
      put_zeros (self->body, sizeof (double));
      write_general_frame (self, SYSCAP_CTRDEF);
    }
  for (size_t i = 0; i < recording_get_n_counter_values (self->recording); i++)
    {
      const CounterValue *value = recording_get_counter_value (self->recording, i);
      uint64_t bits;

      memcpy (&bits, &value->value, sizeof bits);
      put_number (self->body, 1, SYSCAP_ALIGNMENT);
      put_number (self->body, value->counter + 1, sizeof (uint32_t));
      put_zeros (self->body, (SYSCAP_COUNTERS_PER_GROUP - 1) * sizeof (uint32_t));
      put_number (self->body, bits, sizeof bits);
      put_zeros (self->body, (SYSCAP_COUNTERS_PER_GROUP - 1) * sizeof bits);
      write_frames (self, SYSCAP_CTRSET, CPU_UNKNOWN, PID_UNKNOWN, value->time_ns, 1);
    }
}

/* Samples without times are set a millisecond apart. */
static void
choose_span (Writer *self)
{
  if (!recording_get_span (self->recording, &self->start_ns, &self->end_ns))
    self->start_ns = self->end_ns = NS_PER_SECOND;
  if (self->samples != NULL && !(samples_get_kind (self->samples)->flags & KIND_HAS_TIME))
    self->end_ns =
        MAX (self->end_ns, self->start_ns + (int64_t) samples_get_length (self->samples) * UNTIMED_STEP_NS);
}

bool
syscap_write (const WriteJob *job, GError **error)
{
  g_auto (Writer) self = {
    .output = job->output,
    .recording = job->recording,
    .catalog = recording_get_catalog (job->recording),
    .samples = job->kind != ID_NONE ? recording_get_samples (job->recording, job->kind) : NULL,
    .body = g_byte_array_new (),
    .functions = g_array_new (FALSE, FALSE, sizeof (FunctionId)),
  };

  if (self.samples != NULL && !sample_tally_init_for_repeats (&self.tally, self.samples, error))
    return false;
  task_ids_init (&self.ids, self.recording);
  choose_span (&self);
  write_header (&self);
  for (const SyscapFact *fact = syscap_facts; fact->key != NULL; fact++)
    write_metadata (&self, fact->key, recording_find_fact (self.recording, fact->fact));
  write_processes (&self);
  if (self.samples != NULL)
    {
      g_autofree char *worth = sample_tally_print_worth (&self.tally);

      write_metadata (&self, SYSCAP_WORTH_KEY, worth);
      write_symbols (&self);
      write_samples (&self);
    }
  write_marks (&self);
  write_counters (&self);
  return true;
}

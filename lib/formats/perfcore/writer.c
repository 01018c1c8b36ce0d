/* Writes only what SerenityOS's Profiler accepts, since it aborts on anything else: processes and their
 * mappings first, then samples, kernel allocations, file calls and signposts in time order. */

#include <inttypes.h>

#include "lib/analysis/fields.h"
#include "lib/formats/common/address-layout.h"
#include "lib/formats/common/task-ids.h"
#include "lib/formats/perfcore/perfcore.h"
#include "lib/util/text.h"

enum
{
  MIN_FRAMES = 2, /* Profiler drops an event with fewer */
};

typedef enum
{
  STREAM_SAMPLES,
  STREAM_KMALLOC,
  STREAM_FILES,
  N_SAMPLE_STREAMS,
  STREAM_MARKS = N_SAMPLE_STREAMS,
  STREAM_LOSSES,
} Stream;

typedef struct
{
  int64_t time_ns;
  Stream stream;
  uint32_t string; /* the label of a mark, or the path of a file call */
  size_t index;
} TimedRow;

/* The file calls that Profiler knows. */
static const char *const native_calls[] = { "open", "close", "read", "pread", "preadv", NULL };

/* Profiler reads those that it expects of a call, and ignores the others. */
static const char *const call_keys[N_IO_EXTRAS] = {
  [IO_EXTRA_FD] = "fd",         [IO_EXTRA_FLAGS] = "options", [IO_EXTRA_MODE] = "mode",
  [IO_EXTRA_OFFSET] = "offset", [IO_EXTRA_SIZE] = "size",     [IO_EXTRA_RESULT] = "result",
};

typedef struct
{
  Output *output;
  const Recording *recording;
  Layout *layout;
  TaskIds ids;
  IdMap created_pids;
  const Samples *samples[N_SAMPLE_STREAMS]; /* each may be NULL */
  SampleTally tally;
  GArray *rows;
  GArray *foreign_calls; /* of TimedRow: the file calls that Profiler does not know */
  GPtrArray *strings;
  GHashTable *string_indexes;
  uint64_t n_lost; /* since the latest event */
  bool has_events;
} Writer;

static void
writer_clear (Writer *self)
{
  layout_free (self->layout);
  task_ids_clear (&self->ids);
  id_map_clear (&self->created_pids);
  g_array_unref (self->rows);
  g_array_unref (self->foreign_calls);
  g_hash_table_unref (self->string_indexes);
  g_ptr_array_unref (self->strings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

static Stream
stream_of_kind (const KindInfo *kind)
{
  if (strcmp (kind->name, kind_io.name) == 0 && kind_is_like (kind, &kind_io))
    return STREAM_FILES;
  return strcmp (kind->name, "kmem") == 0 && strcmp (kind->unit, UNIT_BYTES) == 0 ? STREAM_KMALLOC
                                                                                  : STREAM_SAMPLES;
}

/* The chosen kind, and beside it those that have an event type of their own. */
static void
choose_kinds (Writer *self, KindId chosen)
{
  for (KindId id = 0; id < recording_get_n_kinds (self->recording); id++)
    {
      const Samples *samples = recording_get_samples (self->recording, id);
      const Stream stream = stream_of_kind (samples_get_kind (samples));

      if (id == chosen || stream != STREAM_SAMPLES)
        self->samples[stream] = samples;
    }
}

static const char *
get_call (const Samples *samples, size_t index)
{
  const char *call = samples_get_extra (samples, index, IO_EXTRA_CALL).text;

  return call != NULL ? call : "";
}

static uint32_t
intern_string (Writer *self, const char *text)
{
  if (text == NULL)
    text = "";
  if (!g_hash_table_contains (self->string_indexes, text))
    {
      char *copy = g_strdup (text);

      g_hash_table_insert (self->string_indexes, copy, GUINT_TO_POINTER (self->strings->len));
      g_ptr_array_add (self->strings, copy);
    }
  return GPOINTER_TO_UINT (g_hash_table_lookup (self->string_indexes, text));
}

static void
list_samples (Writer *self, Stream stream)
{
  const Samples *samples = self->samples[stream];

  for (size_t i = 0; samples != NULL && i < samples_get_length (samples); i++)
    {
      TimedRow row = { samples_get (samples, i).time_ns, stream, 0, i };

      /* Samples without times are set one tick apart. */
      if (row.time_ns == TIME_UNKNOWN)
        row.time_ns = (int64_t) i * PERFCORE_NS_PER_TICK;
      if (stream == STREAM_FILES)
        row.string = intern_string (self, samples_get_extra (samples, i, IO_EXTRA_PATH).text);
      g_array_append_val (stream != STREAM_FILES || g_strv_contains (native_calls, get_call (samples, i))
                              ? self->rows
                              : self->foreign_calls,
                          row);
    }
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  const TimedRow *left = a;
  const TimedRow *right = b;

  return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

/* A loss is stored in the event that follows it, so each is ordered before the last event. */
static void
list_losses (Writer *self)
{
  int64_t last_ns = INT64_MIN;

  for (guint i = 0; i < self->rows->len; i++)
    last_ns = MAX (last_ns, g_array_index (self->rows, TimedRow, i).time_ns);
  for (size_t i = 0; i < recording_get_n_losses (self->recording) && last_ns > INT64_MIN; i++)
    {
      const Loss *loss = recording_get_loss (self->recording, i);
      const TimedRow row = { MIN (loss->time_ns, last_ns - 1), STREAM_LOSSES, 0, i };

      if (loss->reason == LOSS_LOST)
        g_array_append_val (self->rows, row);
    }
}

static void
list_rows (Writer *self)
{
  for (Stream stream = 0; stream < N_SAMPLE_STREAMS; stream++)
    list_samples (self, stream);
  list_losses (self);
  for (size_t i = 0; i < recording_get_n_marks (self->recording); i++)
    {
      const Mark *mark = recording_get_mark (self->recording, i);
      const TimedRow row = { mark->start_ns, STREAM_MARKS, intern_string (self, mark->name), i };

      intern_string (self, mark->group);
      intern_string (self, mark->message);
      g_array_append_val (self->rows, row);
    }
  g_array_sort (self->rows, compare_times);
}

static void
begin_event (Writer *self, const char *type)
{
  output_printf (self->output, "%s\n{\"type\":\"%s\"", self->has_events ? "," : "", type);
  self->has_events = true;
}

/* `stack` is NULL for a process, thread or mapping event. */
static void
end_event (Writer *self, int32_t pid, int32_t tid, int64_t time_ns, const EventStack *stack)
{
  uint32_t length = stack != NULL ? MAX (stack->n_addresses, MIN_FRAMES) : 0;

  if (stack != NULL)
    output_printf (self->output, ",\"kernel_frames\":%u", stack->n_kernel);
  output_printf (self->output,
                 ",\"pid\":%d,\"tid\":%d,\"timestamp\":%" PRId64 ",\"lost_samples\":%" PRIu64
                 "%s,\"stack\":[",
                 pid, tid, MAX (time_ns, 0) / PERFCORE_NS_PER_TICK, self->n_lost,
                 stack != NULL && stack->end != STACK_WHOLE ? ",\"truncated\":true" : "");
  self->n_lost = 0;

  /* Append a zero to a stack of exactly PERFCORE_MAX_FRAMES, so that it is not read as truncated. */
  length += length == PERFCORE_MAX_FRAMES;
  for (uint32_t i = 0; i < length; i++)
    output_printf (self->output, "%s%" PRIu64, i > 0 ? "," : "",
                   i < stack->n_addresses ? stack->addresses[i] : 0);
  output_puts (self->output, "]}");
}

static void
create_process (Writer *self, int32_t pid, const char *name, int64_t time_ns)
{
  g_autofree char *bracketed = g_strdup_printf ("<%s>", name);
  g_autofree char *executable = text_json (strpbrk (name, "/<") != NULL ? bracketed : name);

  begin_event (self, "process_create");
  output_printf (self->output, ",\"parent_pid\":%d,\"executable\":%s", pid, executable);
  end_event (self, pid, 0, time_ns, NULL);
  id_map_insert (&self->created_pids, (uint64_t) pid, 0);
}

static void
write_tasks (Writer *self, int64_t time_ns)
{
  for (ProcessId id = 0; id < recording_get_n_processes (self->recording); id++)
    {
      const char *name = recording_get_process (self->recording, id).name;
      size_t n_maps;
      const EventMap *maps = layout_get_maps (self->layout, id, &n_maps);

      create_process (self, self->ids.pids[id], name != NULL ? name : "", time_ns);
      for (size_t i = 0; i < n_maps; i++)
        {
          g_autofree char *region = g_strconcat (maps[i].path, ": .text", NULL);
          g_autofree char *quoted = text_json (region);

          begin_event (self, "mmap");
          output_printf (self->output, ",\"ptr\":%" PRIu64 ",\"size\":%" PRIu64 ",\"name\":%s", maps[i].start,
                         maps[i].end - maps[i].start, quoted);
          end_event (self, self->ids.pids[id], 0, time_ns, NULL);
        }
    }
  for (ThreadId id = 0; id < recording_get_n_threads (self->recording); id++)
    {
      begin_event (self, "thread_create");
      output_puts (self->output, ",\"parent_tid\":0");
      end_event (self, self->ids.pids[recording_get_thread (self->recording, id).process], self->ids.tids[id],
                 time_ns, NULL);
    }
}

static void
write_extra_time (const Writer *self, int64_t time_ns)
{
  if (time_ns % PERFCORE_NS_PER_TICK > 0)
    output_printf (self->output, ",\"extra_ns\":%" PRId64, time_ns % PERFCORE_NS_PER_TICK);
}

static void
begin_file_call (Writer *self, const TimedRow *row, uint64_t duration_ns)
{
  const Samples *samples = self->samples[STREAM_FILES];
  const char *call = get_call (samples, row->index);
  g_autofree char *quoted = text_json (call);

  begin_event (self, "filesystem");
  output_printf (self->output, ",\"durationNs\":%" PRIu64 ",\"fs_event_type\":%s,\"filename_index\":%u",
                 duration_ns, quoted, row->string);
  for (IoExtra extra = 0; extra < N_IO_EXTRAS; extra++)
    if (call_keys[extra] != NULL && samples_get_extra (samples, row->index, extra).number != IO_UNKNOWN)
      output_printf (self->output, ",\"%s\":%" PRId64,
                     extra == IO_EXTRA_FD && g_str_equal (call, "open") ? "dirfd" : call_keys[extra],
                     samples_get_extra (samples, row->index, extra).number);
  write_extra_time (self, row->time_ns);
}

static void
write_sample (Writer *self, const TimedRow *row)
{
  const Sample sample = samples_get (self->samples[row->stream], row->index);
  const EventStack stack = layout_get_stack (self->layout, sample.stack);
  const int32_t pid = self->ids.pids[recording_get_thread (self->recording, sample.thread).process];
  const uint64_t count = row->stream == STREAM_SAMPLES ? sample_tally_take (&self->tally, sample.weight) : 1;

  for (uint64_t i = 0; i < count; i++)
    {
      if (row->stream == STREAM_FILES)
        begin_file_call (self, row, sample.weight);
      else
        begin_event (self, row->stream == STREAM_SAMPLES ? "sample" : "kmalloc");

      /* A recording keeps no addresses of blocks; Profiler only needs them to differ. */
      if (row->stream == STREAM_KMALLOC)
        output_printf (self->output, ",\"ptr\":%zu,\"size\":%" PRIu64, row->index + 1, sample.weight);
      end_event (self, pid, self->ids.tids[sample.thread], row->time_ns, &stack);
    }
}

static void
write_signpost (Writer *self, const TimedRow *row)
{
  const Mark *mark = recording_get_mark (self->recording, row->index);
  const int32_t pid = MAX (mark->pid, 0);
  guint64 argument = 0;

  if (id_map_lookup (&self->created_pids, (uint64_t) pid) == ID_NONE)
    create_process (self, pid, "", row->time_ns);
  if (mark->message != NULL)
    g_ascii_string_to_unsigned (mark->message, 10, 0, G_MAXUINT64, &argument, NULL);
  begin_event (self, "signpost");
  output_printf (self->output, ",\"arg1\":%u,\"arg2\":%" G_GUINT64_FORMAT, row->string, argument);
  output_printf (self->output, ",\"group_index\":%u,\"message_index\":%u,\"durationNs\":%" PRId64,
                 intern_string (self, mark->group), intern_string (self, mark->message), mark->duration_ns);
  write_extra_time (self, row->time_ns);
  end_event (self, pid, mark->tid > 0 ? mark->tid : pid, row->time_ns, &(EventStack){ 0 });
}

static void
write_document (Writer *self)
{
  const TimedRow *rows = (const TimedRow *) self->rows->data;
  g_autofree char *worth =
      self->samples[STREAM_SAMPLES] != NULL ? sample_tally_print_worth (&self->tally) : NULL;

  output_puts (self->output, "{");
  if (worth != NULL)
    output_printf (self->output, "\"worth\":\"%s\",\n", worth);
  output_puts (self->output, "\"strings\":[");
  for (guint i = 0; i < self->strings->len; i++)
    {
      g_autofree char *quoted = text_json (self->strings->pdata[i]);

      output_printf (self->output, "%s%s", i > 0 ? ",\n" : "", quoted);
    }
  output_puts (self->output, "],\n\"events\":[");

  guint first = 0;

  while (first < self->rows->len && rows[first].stream == STREAM_LOSSES)
    first++;
  write_tasks (self, first < self->rows->len ? rows[first].time_ns : 0);
  for (guint i = 0; output_wants_row (self->output, i, self->rows->len); i++)
    if (rows[i].stream == STREAM_LOSSES)
      self->n_lost += recording_get_loss (self->recording, rows[i].index)->n_samples;
    else if (rows[i].stream == STREAM_MARKS)
      write_signpost (self, &rows[i]);
    else
      write_sample (self, &rows[i]);
  if (self->foreign_calls->len > 0)
    output_puts (self->output, "],\n\"" PERFCORE_MORE_EVENTS "\":[");
  self->has_events = false;
  for (guint i = 0; i < self->foreign_calls->len && !output_has_failed (self->output); i++)
    write_sample (self, &g_array_index (self->foreign_calls, TimedRow, i));
  output_puts (self->output, "]}\n");
}

/* The format has no file offsets: a mapping starts at the start of its file. */
static bool
check_offsets (const Layout *layout, GError **error)
{
  size_t n_files;
  const EventMap *files = layout_get_files (layout, &n_files);

  for (size_t i = 0; i < n_files; i++)
    if (files[i].offset != 0)
      return fail (error, STASHPROF_ERROR_UNSUPPORTED, "perfcore cannot hold the offsets beyond 4 GiB in %s",
                   files[i].path);
  return true;
}

bool
perfcore_write (const WriteJob *job, GError **error)
{
  g_auto (Writer) self = {
    .output = job->output,
    .recording = job->recording,
    .layout = layout_new (job->recording, "perfcore", error),
    .rows = g_array_new (FALSE, FALSE, sizeof (TimedRow)),
    .foreign_calls = g_array_new (FALSE, FALSE, sizeof (TimedRow)),
    .strings = g_ptr_array_new_with_free_func (g_free),
    .string_indexes = g_hash_table_new (g_str_hash, g_str_equal),
  };

  if (self.layout == NULL || !check_offsets (self.layout, error))
    return false;
  choose_kinds (&self, job->kind);
  if (self.samples[STREAM_SAMPLES] != NULL &&
      !sample_tally_init_for_repeats (&self.tally, self.samples[STREAM_SAMPLES], error))
    return false;
  task_ids_init (&self.ids, job->recording);
  list_rows (&self);
  write_document (&self);
  return true;
}

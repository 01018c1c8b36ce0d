/* Writes one sampled profile for each thread of each kind. The frames come first, and a profile's weights
 * before its samples, so that the complete samples of a truncated file can still be read. */

#include <inttypes.h>

#include "lib/formats/common/function-stacks.h"
#include "lib/formats/common/task-ids.h"
#include "lib/formats/speedscope/speedscope.h"
#include "lib/util/sum.h"
#include "lib/util/text.h"

typedef struct
{
  Output *output;
  const Recording *recording;
  TaskIds ids;
  uint32_t *frame_indexes; /* by FunctionId: its index in the file plus one, or 0 */
  GArray *functions;       /* of FunctionId: the current stack */
  uint32_t n_profiles;
  uint64_t n_rows; /* of all kinds */
  uint64_t n_rows_written;
} Writer;

static void
write_text_member (Output *output, const char *key, const char *text)
{
  g_autofree char *quoted = text_json (text);

  if (text != NULL)
    output_printf (output, ",\"%s\":%s", key, quoted);
}

static void
write_frame (Output *output, const Catalog *catalog, const Location *location)
{
  const Function *function = catalog_get_function (catalog, location->function);
  g_autofree char *name = text_json (function->name);

  output_printf (output, "{\"name\":%s", name);
  write_text_member (output, "file", function->file != NULL ? function->file : location->file);
  if (function->module != ID_NONE)
    write_text_member (output, "module", catalog_get_module (catalog, function->module)->path);
  if (function->start != 0)
    output_printf (output, ",\"start\":%" PRIu64, function->start);
  if (function->flags & FUNCTION_SCRIPT && function->start != 0)
    output_printf (output, ",\"line\":%" PRIu64, function->start);
  if (function->flags & FUNCTION_SCRIPT)
    output_puts (output, ",\"script\":true");
  if (function->flags & FUNCTION_SCRIPT && function->flags & FUNCTION_UNNAMED)
    output_puts (output, ",\"unnamed\":true");
  if (function->flags & FUNCTION_KERNEL)
    output_puts (output, ",\"kernel\":true");
  if (function->flags & FUNCTION_INLINED)
    output_puts (output, ",\"inlined\":true");
  output_puts (output, "}");
}

static void
write_frames (Writer *self)
{
  const Catalog *catalog = recording_get_catalog (self->recording);
  const StackStash *stash = recording_get_stash (self->recording);
  uint32_t n_written = 0;

  output_puts (self->output, "\"shared\":{\"frames\":[");
  for (StackId stack = STACK_ROOT + 1; stack < stack_stash_get_n_nodes (stash); stack++)
    {
      const FrameId frame = stack_stash_get_node (stash, stack).frame;
      const Naming *naming = catalog_get_naming (catalog, frame);

      if (catalog_get_frame (catalog, frame)->type == FRAME_PROCESS)
        continue;
      for (uint32_t i = 0; i < naming->n_locations; i++)
        {
          const FunctionId function = naming->locations[i].function;

          if (self->frame_indexes[function] != 0)
            continue;
          output_puts (self->output, n_written > 0 ? ",\n" : "\n");
          write_frame (self->output, catalog, &naming->locations[i]);
          self->frame_indexes[function] = ++n_written;
        }
    }
  output_puts (self->output, "]},\n");
}

/* printf would take most of the time of writing a file. */
static void
write_item (Output *output, uint64_t number, bool is_first)
{
  char text[24];
  char *start = text + sizeof text;

  do
    *--start = (char) ('0' + number % 10);
  while ((number /= 10) != 0);
  if (!is_first)
    *--start = ',';
  output_write (output, start, (size_t) (text + sizeof text - start));
}

static char *
describe_thread (const Writer *self, const KindInfo *kind, ThreadId id)
{
  const RecordedThread thread = recording_get_thread (self->recording, id);
  const RecordedProcess process = recording_get_process (self->recording, thread.process);
  GString *title = g_string_new (process.name != NULL ? process.name : kind->name);

  if (thread.name != NULL && g_strcmp0 (thread.name, process.name) != 0)
    g_string_append_printf (title, " / %s", thread.name);
  if (process.pid != PID_UNKNOWN)
    g_string_append_printf (title, " (pid %d, tid %d)", process.pid,
                            thread.tid >= 0 ? thread.tid : process.pid);
  if (process.name != NULL && recording_get_n_kinds (self->recording) > 1)
    g_string_append_printf (title, ": %s", kind->name);
  return g_string_free (title, FALSE);
}

static void
write_heading (const Writer *self, const KindInfo *kind, ThreadId id, uint64_t total)
{
  const RecordedThread thread = recording_get_thread (self->recording, id);
  const RecordedProcess process = recording_get_process (self->recording, thread.process);
  const bool is_known_unit = speedscope_find_unit (kind->unit) != NULL;
  g_autofree char *title = describe_thread (self, kind, id);
  g_autofree char *kind_name = text_json (kind->name);
  g_autofree char *end_value = kind_print_weight (kind, total);

  output_puts (self->output, "{\"type\":\"sampled\"");
  write_text_member (self->output, "name", title);
  write_text_member (self->output, "unit", is_known_unit ? kind->unit : SPEEDSCOPE_NO_UNIT);
  output_printf (self->output, ",\"startValue\":0,\"endValue\":%s,\n\"stashprof\":{\"kind\":%s", end_value,
                 kind_name);
  write_text_member (self->output, "unit", kind->unit);
  write_text_member (self->output, "process", process.name);
  write_text_member (self->output, "thread", thread.name);
  if (process.pid != PID_UNKNOWN)
    output_printf (self->output, ",\"pid\":%d,\"tid\":%d", self->ids.pids[thread.process],
                   self->ids.tids[id]);
  output_puts (self->output, "},\n");
}

static void
write_weight (Output *output, const KindInfo *kind, uint64_t weight, bool is_first)
{
  if (kind->scale == 1)
    write_item (output, weight, is_first);
  else
    {
      g_autofree char *text = kind_print_weight (kind, weight);

      output_printf (output, "%s%s", is_first ? "" : ",", text);
    }
}

static void
write_profile (Writer *self, const Samples *samples, ThreadId thread, const GArray *rows)
{
  const KindInfo *kind = samples_get_kind (samples);
  const size_t *indexes = (const size_t *) rows->data;
  uint64_t total = 0;

  for (guint i = 0; i < rows->len; i++)
    total = sum_capped (total, samples_get (samples, indexes[i]).weight);
  output_puts (self->output, self->n_profiles++ > 0 ? ",\n" : "\n");
  write_heading (self, kind, thread, total);

  output_puts (self->output, "\"weights\":[");
  for (guint i = 0; i < rows->len; i++)
    write_weight (self->output, kind, samples_get (samples, indexes[i]).weight, i == 0);

  output_puts (self->output, "],\n\"samples\":[");
  for (guint i = 0; i < rows->len && !output_has_failed (self->output); i++)
    {
      list_stack_functions (self->recording, samples_get (samples, indexes[i]).stack, self->functions);
      output_puts (self->output, i > 0 ? ",\n[" : "\n[");
      for (guint depth = self->functions->len; depth-- > 0;)
        write_item (self->output, self->frame_indexes[g_array_index (self->functions, FunctionId, depth)] - 1,
                    depth == self->functions->len - 1);
      output_puts (self->output, "]");
      output_set_progress (self->output, ++self->n_rows_written, self->n_rows);
    }
  output_puts (self->output, "]}");
}

static int
compare_times (gconstpointer a, gconstpointer b, gpointer samples)
{
  const int64_t left = samples_get (samples, *(const size_t *) a).time_ns;
  const int64_t right = samples_get (samples, *(const size_t *) b).time_ns;

  return (left > right) - (left < right);
}

/* The samples of one thread. */
typedef struct
{
  ThreadId thread;
  double weight;
  GArray *rows; /* of size_t */
} ThreadRows;

static int
compare_weights (gconstpointer a, gconstpointer b)
{
  const ThreadRows *left = a;
  const ThreadRows *right = b;

  return (left->weight < right->weight) - (left->weight > right->weight);
}

/* The heaviest thread comes first, since that is the profile that speedscope opens. */
static void
write_kind (Writer *self, const Samples *samples)
{
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (ThreadRows));
  g_auto (IdMap) indexes = { 0 };

  for (size_t i = 0; i < samples_get_length (samples); i++)
    {
      const Sample sample = samples_get (samples, i);

      if (id_map_lookup (&indexes, sample.thread) == ID_NONE)
        {
          const ThreadRows added = { sample.thread, 0, g_array_new (FALSE, FALSE, sizeof (size_t)) };

          id_map_insert (&indexes, sample.thread, threads->len);
          g_array_append_val (threads, added);
        }

      ThreadRows *entry = &g_array_index (threads, ThreadRows, id_map_lookup (&indexes, sample.thread));

      entry->weight += (double) sample.weight;
      g_array_append_val (entry->rows, i);
    }
  g_array_sort (threads, compare_weights);
  for (guint i = 0; i < threads->len; i++)
    {
      const ThreadRows *entry = &g_array_index (threads, ThreadRows, i);

      g_array_sort_with_data (entry->rows, compare_times, (gpointer) samples);
      write_profile (self, samples, entry->thread, entry->rows);
      g_array_unref (entry->rows);
    }
}

bool
speedscope_write (const WriteJob *job, G_GNUC_UNUSED GError **error)
{
  const Recording *recording = job->recording;
  g_autofree uint32_t *frame_indexes =
      g_new0 (uint32_t, catalog_get_n_functions (recording_get_catalog (recording)));
  g_autoptr (GArray) functions = g_array_new (FALSE, FALSE, sizeof (FunctionId));
  Writer self = { job->output, recording, .frame_indexes = frame_indexes, .functions = functions };

  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    self.n_rows += samples_get_length (recording_get_samples (recording, kind));
  task_ids_init (&self.ids, recording);
  output_puts (job->output,
               "{\"$schema\":\"" SPEEDSCOPE_SCHEMA "\",\"exporter\":\"stashprof@" PACKAGE_VERSION "\"");
  write_text_member (job->output, "name", recording_find_fact (recording, FACT_COMMAND));
  output_puts (job->output, ",\n");
  write_frames (&self);

  output_puts (job->output, "\"profiles\":[");
  if (job->kind != ID_NONE)
    write_kind (&self, recording_get_samples (recording, job->kind));
  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    if (kind != job->kind)
      write_kind (&self, recording_get_samples (recording, kind));
  output_puts (job->output, "]}\n");
  task_ids_clear (&self.ids);
  return true;
}

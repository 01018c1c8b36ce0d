/* Writes pprof: a sample type for each kind, and a sample for each stack of each thread. Mappings,
 * functions and locations are written when a sample first needs them. */

#include "lib/formats/common/task-ids.h"
#include "lib/formats/perf/decoder.h"
#include "lib/formats/pprof/stream.h"
#include "lib/model/fact-time.h"
#include "lib/util/id-map.h"

enum
{
  MAPPING_SHIFT = 36, /* each file gets this many bits of a made-up address space */
  MAX_LABELS = 4,
};

/* pprof marks inlined functions only by their sharing a location, so a named frame that is inlined is grouped
 * with its caller. */
typedef struct
{
  uint32_t inner; /* the group that is inlined into `frame`, or ID_NONE */
  FrameId frame;
  bool is_written;
} Group;

typedef struct
{
  const Recording *recording;
  const Catalog *catalog;
  PprofStream *stream;
  TaskIds task_ids;
  IdMap mapping_ids;  /* by module and whether it is the kernel's */
  IdMap function_ids; /* by function and file */
  IdMap group_ids;    /* by inner group and frame; a location's id is one more */
  GArray *groups;
  GArray *location_ids; /* of the present sample */
} Writer;

typedef struct
{
  ThreadId thread;
  StackId stack;
  uint64_t weight;
} Row;

static void
writer_clear (Writer *self)
{
  pprof_stream_free (self->stream);
  task_ids_clear (&self->task_ids);
  id_map_clear (&self->mapping_ids);
  id_map_clear (&self->function_ids);
  id_map_clear (&self->group_ids);
  g_array_unref (self->groups);
  g_array_unref (self->location_ids);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Writer, writer_clear)

/* Gives the key the next id, from 1, if it has none. True if it is new. */
static bool
claim_id (IdMap *ids, uint64_t key, uint64_t *id)
{
  const uint32_t known = id_map_lookup (ids, key);

  *id = known != ID_NONE ? known : ids->n_used + 1;
  if (known == ID_NONE)
    id_map_insert (ids, key, (uint32_t) *id);
  return known == ID_NONE;
}

/* Sets the mapping and the address of a location. */
static void
place_location (Writer *self, FrameId frame_id, Pprof__Location *location)
{
  const Frame *frame = catalog_get_frame (self->catalog, frame_id);
  const Function *function = catalog_get_outer_function (self->catalog, frame_id);
  const ModuleId module_id = function->module != ID_NONE ? function->module : frame->module;
  const Module *module = module_id != ID_NONE ? catalog_get_module (self->catalog, module_id) : NULL;
  const bool is_kernel = function->flags & FUNCTION_KERNEL;
  Pprof__Mapping mapping = PPROF__MAPPING__INIT;

  if (module == NULL && !is_kernel)
    return;

  const bool is_new = claim_id (&self->mapping_ids, id_pair (module_id, is_kernel), &mapping.id);
  const bool is_file = !is_kernel && module->type == BINARY_FILE;

  mapping.start = is_kernel ? PPROF_KERNEL_START : is_file ? mapping.id << MAPPING_SHIFT : 0;
  mapping.end = is_file ? (mapping.id + 1) << MAPPING_SHIFT : UINT64_MAX;
  location->mapping_id = mapping.id;
  if (frame->type == FRAME_CODE || frame->type == FRAME_RETURN)
    location->address = (is_file ? mapping.start : 0) + frame->value - (frame->type == FRAME_RETURN);
  if (!is_new)
    return;

  g_autofree char *build_id = module != NULL ? build_id_to_hex (&module->build_id) : NULL;

  mapping.path_text = pprof_stream_add_text (self->stream, module != NULL ? module->path : PERF_KERNEL_PATH);
  mapping.build_id_text = pprof_stream_add_text (self->stream, build_id);
  mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined = true;
  pprof_stream_add (self->stream, mappings, &mapping);
}

static Pprof__Line
make_line (Writer *self, const Location *source)
{
  const Function *known = catalog_get_function (self->catalog, source->function);
  Pprof__Function function = PPROF__FUNCTION__INIT;
  Pprof__Line line = PPROF__LINE__INIT;

  function.file_text =
      pprof_stream_add_text (self->stream, source->file != NULL ? source->file : known->file);
  if (claim_id (&self->function_ids, id_pair (source->function, (uint32_t) function.file_text), &function.id))
    {
      function.name_text = pprof_stream_add_text (self->stream, known->name);
      function.first_line = known->flags & FUNCTION_SCRIPT ? (int64_t) known->start : 0;
      pprof_stream_add (self->stream, functions, &function);
    }
  line.function_id = function.id;
  line.number = source->line;
  return line;
}

static void
write_location (Writer *self, uint32_t group_id)
{
  g_autoptr (GArray) lines = g_array_new (FALSE, FALSE, sizeof (Pprof__Line));
  Pprof__Location location = PPROF__LOCATION__INIT;

  for (uint32_t id = group_id; id != ID_NONE; id = g_array_index (self->groups, Group, id).inner)
    {
      const Naming *naming =
          catalog_get_naming (self->catalog, g_array_index (self->groups, Group, id).frame);

      for (uint32_t i = 0; i < naming->n_locations; i++)
        {
          const Pprof__Line line = make_line (self, &naming->locations[i]);

          g_array_append_val (lines, line);
        }
    }

  g_autofree Pprof__Line **innermost_first = g_new (Pprof__Line *, lines->len);

  for (guint i = 0; i < lines->len; i++)
    innermost_first[i] = &g_array_index (lines, Pprof__Line, lines->len - 1 - i);
  location.id = (uint64_t) group_id + 1;
  location.n_lines = lines->len;
  location.lines = innermost_first;
  place_location (self, g_array_index (self->groups, Group, group_id).frame, &location);
  pprof_stream_add (self->stream, locations, &location);
}

static uint32_t
intern_group (Writer *self, uint32_t inner, FrameId frame)
{
  uint64_t id;

  if (claim_id (&self->group_ids, id_pair (inner, frame), &id))
    {
      const Group group = { inner, frame, false };

      g_array_append_val (self->groups, group);
    }
  return (uint32_t) id - 1;
}

static void
add_location (Writer *self, uint32_t group_id)
{
  Group *group = &g_array_index (self->groups, Group, group_id);
  const uint64_t location_id = (uint64_t) group_id + 1;

  if (!group->is_written)
    write_location (self, group_id);
  group->is_written = true;
  g_array_append_val (self->location_ids, location_id);
}

static void
list_locations (Writer *self, StackId stack)
{
  const StackStash *stash = recording_get_stash (self->recording);
  uint32_t group = ID_NONE;

  g_array_set_size (self->location_ids, 0);
  for (; stack != STACK_ROOT; stack = stack_stash_get_node (stash, stack).parent)
    {
      const FrameId frame = stack_stash_get_node (stash, stack).frame;
      const FrameType type = catalog_get_frame (self->catalog, frame)->type;

      if (type == FRAME_PROCESS || catalog_get_naming (self->catalog, frame)->n_locations == 0)
        continue;
      if (type == FRAME_CUT && group != ID_NONE)
        add_location (self, group);
      group = intern_group (self, type == FRAME_CUT ? ID_NONE : group, frame);
      if (!(catalog_get_outer_function (self->catalog, frame)->flags & FUNCTION_INLINED))
        {
          add_location (self, group);
          group = ID_NONE;
        }
    }
  if (group != ID_NONE)
    add_location (self, group);
}

static size_t
list_labels (Writer *self, ThreadId thread_id, Pprof__Label *labels)
{
  const RecordedThread thread = recording_get_thread (self->recording, thread_id);
  const RecordedProcess process = recording_get_process (self->recording, thread.process);
  const bool has_pid = process.pid != PID_UNKNOWN;
  const struct
  {
    const char *key;
    const char *text;
    int32_t number;
  } all[MAX_LABELS] = {
    { PPROF_LABEL_PID, NULL, has_pid ? self->task_ids.pids[thread.process] : 0 },
    { PPROF_LABEL_TID, NULL, has_pid ? self->task_ids.tids[thread_id] : 0 },
    { PPROF_LABEL_PROCESS, process.name, 0 },
    { PPROF_LABEL_THREAD, thread.name, 0 },
  };
  size_t n_labels = 0;

  for (size_t i = 0; i < MAX_LABELS; i++)
    if (all[i].text != NULL || all[i].number != 0)
      {
        Pprof__Label *label = &labels[n_labels++];

        pprof__label__init (label);
        label->key_text = pprof_stream_add_text (self->stream, all[i].key);
        label->value_text = pprof_stream_add_text (self->stream, all[i].text);
        label->number = all[i].number;
      }
  return n_labels;
}

/* The caller frees the array of Row. */
static GArray *
sum_by_stack (const Samples *samples)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (Row));
  g_auto (IdMap) row_ids = { 0 };

  for (size_t i = 0; i < samples_get_length (samples); i++)
    {
      const Sample sample = samples_get (samples, i);
      const Row row = { sample.thread, sample.stack, 0 };
      uint64_t id;

      if (claim_id (&row_ids, id_pair (sample.thread, sample.stack), &id))
        g_array_append_val (rows, row);
      g_array_index (rows, Row, id - 1).weight += sample.weight;
    }
  return rows;
}

static void
write_samples (Writer *self, KindId kind, const Output *output)
{
  g_autoptr (GArray) rows = sum_by_stack (recording_get_samples (self->recording, kind));
  g_autofree int64_t *values = g_new0 (int64_t, recording_get_n_kinds (self->recording));
  Pprof__Label labels[MAX_LABELS];
  Pprof__Label *label_pointers[MAX_LABELS] = { &labels[0], &labels[1], &labels[2], &labels[3] };
  Pprof__Sample sample = PPROF__SAMPLE__INIT;

  sample.n_values = recording_get_n_kinds (self->recording);
  sample.values = values;
  sample.labels = label_pointers;
  for (guint i = 0; output_wants_row (output, i, rows->len); i++)
    {
      const Row *row = &g_array_index (rows, Row, i);

      list_locations (self, row->stack);
      sample.n_location_ids = self->location_ids->len;
      sample.location_ids = (uint64_t *) (gpointer) self->location_ids->data;
      sample.n_labels = list_labels (self, row->thread, labels);
      values[kind] = (int64_t) row->weight;
      pprof_stream_add (self->stream, samples, &sample);
    }
}

static void
describe_kind (Writer *self, const KindInfo *kind, Pprof__SampleType *type)
{
  const bool is_count = g_str_equal (kind->unit, UNIT_SAMPLES) || g_str_equal (kind->unit, UNIT_EVENTS) ||
                        g_str_equal (kind->unit, "objects");
  const char *unit = is_count ? PPROF_UNIT_COUNT : kind->unit;
  g_autofree char *fraction = kind->scale > 1 ? g_strdup_printf ("%s/%u", unit, kind->scale) : NULL;

  type->name_text = pprof_stream_add_text (self->stream, kind->name);
  type->unit_text = pprof_stream_add_text (self->stream, fraction != NULL ? fraction : unit);
}

/* Stores such as Pyroscope and Parca file a profile under its period's type, and scale counts by the period.
 */
static int64_t
describe_period (Writer *self, KindId kind, Pprof__SampleType *type)
{
  const KindInfo *info =
      samples_get_kind (recording_get_samples (self->recording, kind != ID_NONE ? kind : 0));
  const int64_t rate_hz = recording_find_number (self->recording, FACT_RATE_HZ);
  const bool is_timer = kind == recording_find_kind (self->recording, kind_cpu.name) &&
                        kind_weighs_samples (info) && rate_hz > 0 && rate_hz <= NS_PER_SECOND;

  describe_kind (self, is_timer ? &(KindInfo){ .name = kind_cpu.name, .unit = UNIT_NANOSECONDS } : info,
                 type);
  return is_timer ? NS_PER_SECOND / rate_hz : 1;
}

static void
write_header (Writer *self, KindId default_kind)
{
  const int64_t started_ns = fact_parse_time (recording_find_fact (self->recording, FACT_STARTED));
  const size_t n_facts = recording_get_n_facts (self->recording);
  g_autofree uint64_t *comments = g_new (uint64_t, n_facts);
  Pprof__Profile header = PPROF__PROFILE__INIT;
  Pprof__SampleType period_type = PPROF__SAMPLE_TYPE__INIT;
  int64_t from_ns;
  int64_t to_ns;

  for (KindId kind = 0; kind < recording_get_n_kinds (self->recording); kind++)
    {
      const KindInfo *info = samples_get_kind (recording_get_samples (self->recording, kind));
      Pprof__SampleType type = PPROF__SAMPLE_TYPE__INIT;

      describe_kind (self, info, &type);
      pprof_stream_add (self->stream, sample_types, &type);
      if (kind == default_kind)
        header.default_type_text = pprof_stream_add_text (self->stream, info->name);
    }
  for (size_t i = 0; i < n_facts; i++)
    {
      const Fact *fact = recording_get_fact (self->recording, i);
      g_autofree char *comment = g_strdup_printf ("%s: %s", fact->key, fact->value);

      comments[i] = pprof_stream_add_text (self->stream, comment);
    }
  header.n_comment_texts = n_facts;
  header.comment_texts = comments;
  header.start_unix_ns = MAX (started_ns, 0);
  header.period_type = &period_type;
  header.period = describe_period (self, default_kind, &period_type);
  if (recording_get_span (self->recording, &from_ns, &to_ns))
    header.duration_ns = to_ns - from_ns;
  pprof_stream_write (self->stream, &header);
}

/* pprof takes the first mapping for the program. */
static void
write_program_mapping (Writer *self)
{
  Pprof__Location ignored = PPROF__LOCATION__INIT;

  for (FrameId frame = 0; frame < catalog_get_n_frames (self->catalog); frame++)
    if (catalog_get_naming (self->catalog, frame)->n_locations > 0 &&
        catalog_get_outer_function (self->catalog, frame)->flags & FUNCTION_PROGRAM)
      {
        place_location (self, frame, &ignored);
        return;
      }
}

bool
pprof_write (const WriteJob *job, GError **error)
{
  const uint32_t n_kinds = recording_get_n_kinds (job->recording);

  if (n_kinds == 0)
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "pprof cannot hold a recording with no kind of sample");
  for (KindId kind = 0; kind < n_kinds; kind++)
    if (samples_get_weight (recording_get_samples (job->recording, kind)) > INT64_MAX)
      return fail (error, STASHPROF_ERROR_UNSUPPORTED,
                   "pprof cannot hold weights that add up to 2^63 or more");

  g_auto (Writer) self = {
    .recording = job->recording,
    .catalog = recording_get_catalog (job->recording),
    .stream = pprof_stream_new (job->output),
    .groups = g_array_new (FALSE, FALSE, sizeof (Group)),
    .location_ids = g_array_new (FALSE, FALSE, sizeof (uint64_t)),
  };

  task_ids_init (&self.task_ids, job->recording);
  write_header (&self, job->kind);
  write_program_mapping (&self);
  for (KindId kind = 0; kind < n_kinds; kind++)
    write_samples (&self, kind, job->output);
  return true;
}

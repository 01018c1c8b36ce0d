#include "lib/formats/perf/head.h"

#include "lib/formats/perf/decoder.h"
#include "lib/formats/perf/event-names.h"

enum
{
  ATTR_BYTES = PERF_ATTR_SIZE_VER5, /* perf refuses a longer one than it knows */
  SLOT_BYTES = ATTR_BYTES + PERF_SECTION_BYTES,
  MAX_TEXT_BYTES = 4096,
  LAST_WRITTEN_FEATURE = PERF_FEATURE_EVENT_NAMES,
};

void
perf_put_u32 (GByteArray *bytes, uint32_t value)
{
  g_byte_array_append (bytes, (const guint8 *) &value, sizeof value);
}

void
perf_put_u64 (GByteArray *bytes, uint64_t value)
{
  g_byte_array_append (bytes, (const guint8 *) &value, sizeof value);
}

static size_t
get_padded_size (const char *text)
{
  return (strnlen (text, MAX_TEXT_BYTES) + 8) / 8 * 8;
}

void
perf_put_text (GByteArray *bytes, const char *text)
{
  static const guint8 zeros[8];
  const size_t length = strnlen (text, MAX_TEXT_BYTES);

  g_byte_array_append (bytes, (const guint8 *) text, length);
  g_byte_array_append (bytes, zeros, get_padded_size (text) - length);
}

static void
put_string (GByteArray *bytes, const char *text)
{
  perf_put_u32 (bytes, get_padded_size (text));
  perf_put_text (bytes, text);
}

size_t
perf_begin_record (GByteArray *bytes, uint32_t type, uint16_t misc)
{
  const struct perf_event_header header = { .type = type, .misc = misc };

  return g_byte_array_append (bytes, (const guint8 *) &header, sizeof header)->len - sizeof header;
}

void
perf_end_record (GByteArray *bytes, size_t start)
{
  const uint16_t size = (uint16_t) (bytes->len - start);

  g_assert (bytes->len - start <= PERF_MAX_RECORD_BYTES);
  memcpy (bytes->data + start + offsetof (struct perf_event_header, size), &size, sizeof size);
}

/* Events */

static const KindInfo *
get_kind (const PerfHead *self, uint32_t event)
{
  return samples_get_kind (recording_get_samples (self->recording, self->kinds[event]));
}

uint64_t
perf_head_get_sample_type (const PerfHead *self, uint32_t event)
{
  const KindFlags flags = get_kind (self, event)->flags;

  return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
         PERF_SAMPLE_CALLCHAIN | (flags & KIND_HAS_TIME ? PERF_SAMPLE_TIME : 0) |
         (flags & KIND_HAS_CPU ? PERF_SAMPLE_CPU : 0);
}

static void
put_attr (const PerfHead *self, uint32_t event, GByteArray *bytes)
{
  const char *name = get_kind (self, event)->name;
  g_autofree char *plain_name = g_strndup (name, strcspn (name, ":"));
  const uint64_t rate_hz = recording_find_number (self->recording, FACT_RATE_HZ);

  /* Other kinds are written as cpu-clock: perf rejects a tracepoint without its format. */
  uint32_t type = PERF_TYPE_SOFTWARE;
  uint64_t config = PERF_COUNT_SW_CPU_CLOCK;

  perf_name_parse (plain_name, &type, &config);

  const struct perf_event_attr attr = {
    .type = type,
    .size = ATTR_BYTES,
    .config = config,
    .sample_period = MAX (rate_hz, 1),
    .freq = rate_hz > 0,
    .sample_type = perf_head_get_sample_type (self, event),
    .read_format = PERF_FORMAT_ID,
    .mmap = event == 0,
    .mmap2 = event == 0,
    .comm = event == 0,
    .sample_id_all = 1,
    .sample_max_stack = UINT16_MAX,
  };

  g_byte_array_append (bytes, (const guint8 *) &attr, ATTR_BYTES);
}

static size_t
begin_update (GByteArray *bytes, PerfEventUpdate what, uint32_t event)
{
  const size_t start = perf_begin_record (bytes, PERF_TOOL_EVENT_UPDATE, 0);

  perf_put_u64 (bytes, what);
  perf_put_u64 (bytes, event + 1);
  return start;
}

static void
put_text_update (GByteArray *bytes, PerfEventUpdate what, uint32_t event, const char *text)
{
  const size_t start = begin_update (bytes, what, event);

  perf_put_text (bytes, text);
  perf_end_record (bytes, start);
}

static void
put_units (const PerfHead *self, GByteArray *bytes)
{
  for (uint32_t event = 0; event < self->n_kinds; event++)
    {
      const KindInfo *kind = get_kind (self, event);
      const double factor = 1.0 / kind->scale;

      put_text_update (bytes, PERF_UPDATE_UNIT, event, kind->unit);
      if (kind->scale > 1)
        {
          const size_t start = begin_update (bytes, PERF_UPDATE_SCALE, event);

          g_byte_array_append (bytes, (const guint8 *) &factor, sizeof factor);
          perf_end_record (bytes, start);
        }
    }
}

/* Features */

static void
put_build_id (GByteArray *bytes, uint32_t type, uint16_t mode, const char *path, const BuildId *build_id)
{
  uint8_t field[PERF_BUILD_ID_FIELD_BYTES] = { [PERF_BUILD_ID_BYTES] = build_id->size };

  if (build_id->size == 0 || build_id->size > PERF_BUILD_ID_BYTES)
    return;

  const size_t start = perf_begin_record (bytes, type, mode | PERF_MISC_BUILD_ID_SIZE);

  memcpy (field, build_id->bytes, build_id->size);
  perf_put_u32 (bytes, (uint32_t) -1); /* the host */
  g_byte_array_append (bytes, field, sizeof field);
  perf_put_text (bytes, path);
  perf_put_u32 (bytes, 0); /* keeps the next record aligned */
  perf_end_record (bytes, start);
}

static void
put_build_ids (const PerfHead *self, uint32_t type, GByteArray *bytes)
{
  size_t n_files;
  const EventMap *files = layout_get_files (self->layout, &n_files);

  if (self->kernel_build_id != NULL)
    put_build_id (bytes, type, PERF_RECORD_MISC_KERNEL, PERF_KERNEL_PATH, self->kernel_build_id);
  for (size_t i = 0; i < n_files; i++)
    put_build_id (bytes, type, PERF_RECORD_MISC_USER, files[i].path, &files[i].build_id);
}

static void
put_event_names (const PerfHead *self, GByteArray *bytes)
{
  perf_put_u32 (bytes, self->n_kinds);
  perf_put_u32 (bytes, ATTR_BYTES);
  for (uint32_t event = 0; event < self->n_kinds; event++)
    {
      put_attr (self, event, bytes);
      perf_put_u32 (bytes, 1);
      put_string (bytes, get_kind (self, event)->name);
      perf_put_u64 (bytes, event + 1);
    }
}

/* Puts nothing for a feature that we do not write, or whose fact is unknown. */
static void
put_feature (const PerfHead *self, uint32_t feature, GByteArray *bytes)
{
  const char *fact = feature == PERF_FEATURE_COMMAND ? FACT_COMMAND : perf_feature_get_fact (feature);
  const char *text = fact != NULL ? recording_find_fact (self->recording, fact) : NULL;

  if (text != NULL)
    {
      if (feature == PERF_FEATURE_COMMAND)
        perf_put_u32 (bytes, 1);
      put_string (bytes, text);
    }
  else if (feature == PERF_FEATURE_BUILD_IDS)
    put_build_ids (self, 0, bytes);
  else if (feature == PERF_FEATURE_CPUS && recording_find_number (self->recording, FACT_CPUS) > 0)
    {
      perf_put_u32 (bytes, MAX (recording_find_number (self->recording, FACT_CPUS_AVAILABLE),
                                recording_find_number (self->recording, FACT_CPUS)));
      perf_put_u32 (bytes, recording_find_number (self->recording, FACT_CPUS));
    }
  else if (feature == PERF_FEATURE_MEMORY && recording_find_number (self->recording, FACT_MEMORY_BYTES) > 0)
    perf_put_u64 (bytes, recording_find_number (self->recording, FACT_MEMORY_BYTES) / 1024);
  else if (feature == PERF_FEATURE_EVENT_NAMES)
    put_event_names (self, bytes);
}

/* The layouts */

static void
put_feature_record (const PerfHead *self, uint32_t feature, GByteArray *bytes)
{
  const size_t start = perf_begin_record (bytes, PERF_TOOL_FEATURE, 0);

  perf_put_u64 (bytes, feature);

  const size_t empty_length = bytes->len;

  put_feature (self, feature, bytes);
  if (bytes->len % 8 != 0)
    perf_put_u32 (bytes, 0);

  /* The names of hundreds of events overflow a record. EVENT_UPDATE records carry them too. */
  if (bytes->len == empty_length || bytes->len - start > PERF_MAX_RECORD_BYTES)
    g_byte_array_set_size (bytes, start);
  else
    perf_end_record (bytes, start);
}

void
perf_head_put_pipe_start (const PerfHead *self, GByteArray *bytes)
{
  perf_put_u64 (bytes, PERF_MAGIC);
  perf_put_u64 (bytes, PERF_PIPE_HEADER_BYTES);
  for (uint32_t event = 0; event < self->n_kinds; event++)
    {
      const size_t start = perf_begin_record (bytes, PERF_TOOL_ATTR, 0);

      put_attr (self, event, bytes);
      perf_put_u64 (bytes, event + 1);
      perf_end_record (bytes, start);
    }
  for (uint32_t feature = PERF_FEATURE_BUILD_IDS + 1; feature <= LAST_WRITTEN_FEATURE; feature++)
    put_feature_record (self, feature, bytes);
  for (uint32_t event = 0; event < self->n_kinds; event++)
    put_text_update (bytes, PERF_UPDATE_NAME, event, get_kind (self, event)->name);
  put_units (self, bytes);
  put_build_ids (self, PERF_TOOL_BUILD_ID, bytes);
}

static void
put_section (GByteArray *bytes, uint64_t offset, uint64_t size)
{
  perf_put_u64 (bytes, offset);
  perf_put_u64 (bytes, size);
}

/* Appends the feature table, which is at `offset` in the file, and the features. Returns their bitmap. */
static uint64_t
put_feature_table (const PerfHead *self, uint64_t offset, GByteArray *bytes)
{
  g_autoptr (GByteArray) bodies = g_byte_array_new ();
  size_t ends[LAST_WRITTEN_FEATURE + 1] = { 0 };
  uint64_t bits = 0;

  for (uint32_t feature = 1; feature <= LAST_WRITTEN_FEATURE; feature++)
    {
      put_feature (self, feature, bodies);
      ends[feature] = bodies->len;
      if (ends[feature] > ends[feature - 1])
        bits |= UINT64_C (1) << feature;
    }
  offset += (uint64_t) __builtin_popcountll (bits) * PERF_SECTION_BYTES;
  for (uint32_t feature = 1; feature <= LAST_WRITTEN_FEATURE; feature++)
    if (bits >> feature & 1)
      put_section (bytes, offset + ends[feature - 1], ends[feature] - ends[feature - 1]);
  g_byte_array_append (bytes, bodies->data, bodies->len);
  return bits;
}

void
perf_head_put_file_parts (const PerfHead *self, uint64_t records_size, GByteArray *start, GByteArray *end)
{
  const uint64_t slots_offset = PERF_FILE_HEADER_BYTES + self->n_kinds * sizeof (uint64_t);
  const uint64_t data_offset = slots_offset + self->n_kinds * SLOT_BYTES;
  g_autoptr (GByteArray) units = g_byte_array_new ();

  put_units (self, units);

  const uint64_t data_size = units->len + records_size;

  perf_put_u64 (start, PERF_MAGIC);
  perf_put_u64 (start, PERF_FILE_HEADER_BYTES);
  perf_put_u64 (start, SLOT_BYTES);
  put_section (start, slots_offset, data_offset - slots_offset);
  put_section (start, data_offset, data_size);
  put_section (start, 0, 0); /* event types */
  perf_put_u64 (start, put_feature_table (self, data_offset + data_size, end));
  while (start->len < PERF_FILE_HEADER_BYTES)
    perf_put_u64 (start, 0);

  for (uint32_t event = 0; event < self->n_kinds; event++)
    perf_put_u64 (start, event + 1);
  for (uint32_t event = 0; event < self->n_kinds; event++)
    {
      put_attr (self, event, start);
      put_section (start, PERF_FILE_HEADER_BYTES + event * sizeof (uint64_t), sizeof (uint64_t));
    }
  g_byte_array_append (start, units->data, units->len);
}

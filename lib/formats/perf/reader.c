/* Reads the two layouts of perf.data. The pipe layout is records alone. The file layout keeps the events
 * before the records and the features after them. */
#include <inttypes.h>

#include "lib/formats/perf/perf-data.h"
#include "lib/formats/perf/record-reader.h"
#include "lib/formats/perf/writer.h"

enum
{
  OLD_FILE_HEADER_BYTES = 72, /* without features */
  EVENT_TYPE_BYTES = 72,
  MAX_SECTION_BYTES = 256 << 20,
};

typedef struct
{
  uint64_t offset;
  uint64_t size;
} Section;

typedef struct
{
  Input *input;
  Input *const *parts;
  EventSink sink;
  PerfRecords *records;
  int byte_order;
  uint64_t size;

  uint64_t slot_size;
  Section slots;
  Section data;
  Section event_types;
  uint64_t features[PERF_N_FEATURES / 64];
} File;

static bool
detect (const uint8_t *bytes, size_t size)
{
  return size >= sizeof (uint64_t) &&
         (memcmp (bytes, "PERFILE2", 8) == 0 || memcmp (bytes, "2ELIFREP", 8) == 0 ||
          memcmp (bytes, "PERFFILE", 8) == 0);
}

static Section
read_section (Cursor *bytes)
{
  const uint64_t offset = cursor_u64 (bytes);

  return (Section){ offset, cursor_u64 (bytes) };
}

/* Valid until the next call on the input. A failed cursor if the section is not all in the file. */
static Cursor
load_section (const File *file, Section section)
{
  const uint8_t *bytes = NULL;

  if (section.size == 0)
    return cursor_init (NULL, 0, file->byte_order);
  if (section.offset <= file->size && section.size <= MIN (file->size - section.offset, MAX_SECTION_BYTES))
    {
      input_seek (file->input, section.offset);
      bytes = input_take (file->input, section.size);
    }

  Cursor cursor = cursor_init (bytes, bytes != NULL ? section.size : 0, file->byte_order);

  cursor.failed = bytes == NULL;
  return cursor;
}

static bool
read_file_header (File *file, uint64_t header_size, GError **error)
{
  Cursor header = load_section (file, (Section){ 0, MIN (header_size, PERF_FILE_HEADER_BYTES) });

  if (header.failed)
    return fail (error, STASHPROF_ERROR_DAMAGED, "this perf.data ends within its header");
  cursor_bytes (&header, PERF_PIPE_HEADER_BYTES);
  file->slot_size = cursor_u64 (&header);
  file->slots = read_section (&header);
  file->data = read_section (&header);
  file->event_types = read_section (&header);
  for (size_t i = 0; i < G_N_ELEMENTS (file->features); i++)
    file->features[i] = cursor_u64 (&header);

  /* The bitmap is an array of longs, so a 32-bit big-endian machine swaps the halves of each 64-bit word.
   * Detect that by bits 2 and 3 (build ids, host name), which are almost always set. */
  if (file->byte_order == G_BIG_ENDIAN && (uint32_t) file->features[0] < 2 && file->features[0] >> 32 > 1)
    for (size_t i = 0; i < G_N_ELEMENTS (file->features); i++)
      file->features[i] = file->features[i] << 32 | file->features[i] >> 32;
  return true;
}

static bool
read_events (const File *file, GError **error)
{
  uint64_t id_bytes_left = file->size;

  if (file->slot_size < PERF_ATTR_SIZE_VER0 + PERF_SECTION_BYTES || file->slot_size > PERF_MAX_RECORD_BYTES)
    return fail (error, STASHPROF_ERROR_DAMAGED,
                 "the header of this perf.data has an invalid event attribute size of %" PRIu64 " bytes",
                 file->slot_size);

  for (uint64_t i = 0; i < file->slots.size / file->slot_size; i++)
    {
      Cursor slot =
          load_section (file, (Section){ file->slots.offset + i * file->slot_size, file->slot_size });
      const size_t attr_size = file->slot_size - PERF_SECTION_BYTES;
      const uint8_t *attr_bytes = cursor_bytes (&slot, attr_size);
      g_autofree uint8_t *attr = g_memdup2 (attr_bytes, attr_size);
      const Section id_section = read_section (&slot);
      const Cursor ids = load_section (file, id_section);

      if (slot.failed || ids.failed || id_section.size > id_bytes_left)
        return fail (error, STASHPROF_ERROR_DAMAGED,
                     "the description of event %" PRIu64 " lies outside this perf.data", i);
      id_bytes_left -= id_section.size;
      if (!perf_records_add_event (file->records, cursor_init (attr, attr_size, file->byte_order), ids,
                                   error))
        return false;
    }

  for (Cursor types = load_section (file, file->event_types); cursor_remaining (&types) >= EVENT_TYPE_BYTES;)
    perf_features_read_event_type (perf_records_get_features (file->records),
                                   cursor_slice (&types, EVENT_TYPE_BYTES));
  return true;
}

static bool
has_feature (const File *file, uint32_t feature)
{
  return (file->features[feature / 64] >> feature % 64 & 1) != 0;
}

/* False if any feature lies outside the file. */
static bool
read_features (const File *file)
{
  Section entry = { file->data.offset + file->data.size, PERF_SECTION_BYTES };
  bool is_whole = true;

  for (uint32_t feature = 0; feature < PERF_N_FEATURES; feature++)
    {
      if (!has_feature (file, feature))
        continue;

      Cursor entry_bytes = load_section (file, entry);
      const Section section = read_section (&entry_bytes);

      entry.offset += PERF_SECTION_BYTES;
      if (entry_bytes.failed || section.offset > file->size || section.size > file->size - section.offset)
        is_whole = false;
      else if (perf_features_wants (feature))
        {
          const Cursor bytes = load_section (file, section);

          is_whole &= !bytes.failed;
          perf_features_read (perf_records_get_features (file->records), feature, bytes);
        }
    }
  return is_whole;
}

static bool
read_file_layout (File *file, uint64_t header_size, GError **error)
{
  if (!input_make_seekable (file->input, &file->size, error) ||
      !read_file_header (file, header_size, error) || !read_events (file, error))
    return false;
  if (file->data.offset > file->size)
    return fail (error, STASHPROF_ERROR_DAMAGED, "this perf.data ends before its records begin");

  /* perf writes the data size and the features only when it exits. */
  if (file->data.size == 0)
    {
      file->data.size = UINT64_MAX;
      event_emit_note (&file->sink,
                       "This perf.data was not finished: its recorder was killed, or still runs. "
                       "The records are read, but the feature headers and build ids are missing.");
    }
  else if (file->data.size > file->size - file->data.offset || !read_features (file))
    event_emit_note (&file->sink, "This perf.data is cut short: feature headers or build ids are missing.");

  if (has_feature (file, PERF_FEATURE_DIRECTORY) && file->parts == NULL)
    event_emit_note (&file->sink, "This is one file of a perf.data directory, and the others are not read. "
                                  "Open the directory instead.");

  input_seek (file->input, file->data.offset);
  return perf_records_read (file->records, file->input, file->data.size, file->parts, error);
}

static bool
read_perf_data (const ReadJob *job, GError **error)
{
  size_t size;
  const uint8_t *bytes = input_peek (job->input, PERF_PIPE_HEADER_BYTES, &size);

  if (size < PERF_PIPE_HEADER_BYTES)
    return fail (error, STASHPROF_ERROR_DAMAGED, "this perf.data ends within its header");

  /* The oldest magic is the same in either byte order, but the header's size is always small. */
  const int byte_order = bytes[sizeof (uint64_t)] != 0 ? G_LITTLE_ENDIAN : G_BIG_ENDIAN;
  Cursor header = cursor_init (bytes + sizeof (uint64_t), sizeof (uint64_t), byte_order);
  const uint64_t header_size = cursor_u64 (&header);
  g_autoptr (PerfRecords) records = perf_records_new (job->sink, byte_order);
  File file = {
    .input = job->input, .parts = job->parts, .sink = job->sink, .records = records, .byte_order = byte_order
  };

  if (header_size >= OLD_FILE_HEADER_BYTES && header_size <= UINT8_MAX)
    return read_file_layout (&file, header_size, error);
  if (header_size != PERF_PIPE_HEADER_BYTES)
    return fail (error, STASHPROF_ERROR_DAMAGED,
                 "this perf.data has a header of %" PRIu64 " bytes, which neither of perf's layouts has",
                 header_size);
  input_consume (job->input, PERF_PIPE_HEADER_BYTES);
  return perf_records_read (records, job->input, UINT64_MAX, NULL, error);
}

const Format format_perf = {
  .name = "perf",
  .title = "perf.data",
  .extensions = (const char *const[]){ ".data", NULL },
  .detect = detect,
  .has_magic = true,
  .reports_losses = true,
  .is_binary = true,
  .read = read_perf_data,
  .write = perf_data_write_file,
  .keeps = FORMAT_KEEPS_KINDS | FORMAT_KEEPS_TIMES | FORMAT_KEEPS_THREADS,
};

const Format format_perf_pipe = {
  .name = "perf-pipe",
  .title = "perf.data in pipe mode",
  .extensions = (const char *const[]){ ".perf-pipe", NULL },
  .is_binary = true,
  .write = perf_data_write_pipe,
  .keeps = FORMAT_KEEPS_KINDS | FORMAT_KEEPS_TIMES | FORMAT_KEEPS_THREADS,
};

/* Our own format: segments of checksummed chunks. docs/stashprof-format.md describes it. */
#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/formats/format.h"
#include "lib/formats/stashprof/chunk-reader.h"
#include "lib/formats/stashprof/reader.h"
#include "lib/formats/stashprof/schema.h"
#include "lib/formats/stashprof/writer.h"
#include "lib/util/cursor.h"

#define CUT_NOTE                                                                                             \
  "The file is truncated: it was cut short, or its recorder did not finish. It is read up to its last "      \
  "whole chunk."

typedef enum
{
  STEP_DONE,
  STEP_CUT,
  STEP_FAILED,
} Step;

typedef struct
{
  Input *input;
  Recording *recording;
  Joiner *joiner;
  ChunkReader *segment; /* or NULL */
  bool is_complete;     /* the segment has had its last chunk */
  ZSTD_DCtx *zstd;
} Reader;

static bool
detect (const uint8_t *bytes, size_t size)
{
  return memcmp (bytes, STASHPROF_MAGIC, MIN (size, MAGIC_BYTES)) == 0;
}

static bool
has_valid_checksum (const uint8_t *header, size_t size)
{
  Cursor stored = cursor_init (header + size - 4, 4, G_LITTLE_ENDIAN);

  return cursor_u32 (&stored) == crc32_z (0, header, size - 4);
}

static Step
report_damage (uint64_t offset, const char *what, GError **error)
{
  fail (error, STASHPROF_ERROR_DAMAGED,
        "it is damaged at byte %" PRIu64 ": %s\nWhat comes before still opens: head -c %" PRIu64
        " FILE > part.stashprof",
        offset, what, offset);
  return STEP_FAILED;
}

/* Waits for the chunk reader. An error from it is earlier in the file, so it replaces `step`'s error. */
static Step
end_segment (Reader *self, Step step, GError **error)
{
  g_autoptr (GError) failure = NULL;
  uint64_t offset;

  if (self->segment != NULL && !chunk_reader_wait (self->segment, &offset, &failure))
    {
      g_clear_error (error);
      step = report_damage (offset, failure->message, error);
    }
  g_clear_pointer (&self->segment, chunk_reader_free);
  return step;
}

bool
stashprof_was_cut (const Recording *recording)
{
  for (size_t i = 0; i < recording_get_n_notes (recording); i++)
    if (g_str_equal (recording_get_note (recording, i), CUT_NOTE))
      return true;
  return false;
}

static Step
read_segment_header (Reader *self, GError **error)
{
  const uint64_t offset = input_tell (self->input);
  const uint8_t *header = input_take (self->input, SEGMENT_HEADER_BYTES);
  Cursor fields;
  uint16_t major;
  uint16_t minor;

  if (header == NULL)
    return STEP_CUT;
  fields = cursor_init (header + MAGIC_BYTES, SEGMENT_HEADER_BYTES - MAGIC_BYTES, G_LITTLE_ENDIAN);
  major = cursor_u16 (&fields);
  minor = cursor_u16 (&fields);
  if (major > VERSION_MAJOR)
    {
      fail (error, STASHPROF_ERROR_UNSUPPORTED,
            "it is in version %u.%u of the format, and this Stashprof reads version %d\nOpen it with a newer "
            "Stashprof.",
            major, minor, VERSION_MAJOR);
      return STEP_FAILED;
    }
  if (!has_valid_checksum (header, SEGMENT_HEADER_BYTES))
    {
      fail (error, STASHPROF_ERROR_DAMAGED, "it is damaged at byte %" PRIu64 ": a header fails its checksum",
            offset);
      return STEP_FAILED;
    }

  if (end_segment (self, STEP_DONE, error) == STEP_FAILED)
    return STEP_FAILED;
  if (!self->is_complete)
    recording_add_note (self->recording, CUT_NOTE);
  if (major == VERSION_MAJOR && minor > VERSION_MINOR)
    {
      g_autofree char *note =
          g_strdup_printf ("A later Stashprof saved this profile, in version %u.%u of the format. What was "
                           "added since %d.%d is left out or shown in general terms.",
                           major, minor, VERSION_MAJOR, VERSION_MINOR);

      recording_add_note (self->recording, note);
    }
  self->segment = chunk_reader_new (self->joiner, input_get_budget (self->input));
  self->is_complete = false;
  return STEP_DONE;
}

/* After a power cut, a file system may give zeros for the blocks that it never wrote. */
static bool
is_rest_zeros (Input *input)
{
  for (size_t size = 1; size > 0; input_consume (input, size))
    {
      const uint8_t *bytes = input_peek (input, 1, &size);

      if (size > 0 && (bytes[0] != 0 || memcmp (bytes, bytes + 1, size - 1) != 0))
        return false;
    }
  return true;
}

static Step
read_chunk (Reader *self, GError **error)
{
  const uint64_t offset = input_tell (self->input);
  const uint8_t *bytes = input_take (self->input, CHUNK_HEADER_BYTES);
  char tag[TAG_BYTES + 1] = { 0 };
  uint32_t packed_size;
  uint32_t plain_size;
  uint32_t checksum;
  Cursor fields;

  if (bytes == NULL)
    return STEP_CUT;
  memcpy (tag, bytes, TAG_BYTES);
  fields = cursor_init (bytes + TAG_BYTES, CHUNK_HEADER_BYTES - TAG_BYTES, G_LITTLE_ENDIAN);
  packed_size = cursor_u32 (&fields);
  plain_size = cursor_u32 (&fields);
  checksum = cursor_u32 (&fields);
  if (!has_valid_checksum (bytes, CHUNK_HEADER_BYTES))
    return tag[0] == 0 && packed_size == 0 && is_rest_zeros (self->input)
               ? STEP_CUT
               : report_damage (offset, "a chunk's header fails its checksum", error);
  if (plain_size > MAX_CHUNK_BYTES || packed_size > ZSTD_COMPRESSBOUND (MAX_CHUNK_BYTES))
    return report_damage (offset, "a chunk is larger than the limit of 16 MiB", error);

  bytes = input_take (self->input, packed_size);
  if (bytes == NULL)
    return STEP_CUT;
  if (crc32_z (0, bytes, packed_size) != checksum)
    return report_damage (offset, "a chunk fails its checksum", error);
  self->is_complete = g_str_equal (tag, CHUNK_DONE) || (self->is_complete && !g_str_equal (tag, CHUNK_DATA));
  if (!g_str_equal (tag, CHUNK_DATA) && !g_str_equal (tag, CHUNK_NAMES))
    return STEP_DONE;

  if (!read_budget_spend (input_get_budget (self->input), SPEND_UNPACKED, plain_size))
    return STEP_CUT;
  if (ZSTD_decompressDCtx (self->zstd, chunk_reader_make_room (self->segment, plain_size), plain_size, bytes,
                           packed_size) != plain_size)
    return report_damage (offset, "a chunk does not unpack", error);
  return chunk_reader_read (self->segment, offset) ? STEP_DONE : end_segment (self, STEP_FAILED, error);
}

static bool
read_segments (Input *input, Recording *recording, bool reads_one, GError **error)
{
  Reader self = {
    .input = input,
    .recording = recording,
    .joiner = joiner_new (recording),
    .is_complete = true,
    .zstd = ZSTD_createDCtx (),
  };
  Step step = STEP_DONE;

  while (step == STEP_DONE && !(reads_one && self.segment != NULL && self.is_complete))
    {
      size_t size;
      const uint8_t *bytes = input_peek (self.input, MAGIC_BYTES, &size);

      if (size == 0)
        break;
      step = self.segment == NULL || detect (bytes, size) ? read_segment_header (&self, error)
                                                          : read_chunk (&self, error);
    }

  step = end_segment (&self, step, error);

  /* A cancelled read does not mean that the stream was truncated. */
  if ((step == STEP_CUT || (step == STEP_DONE && !self.is_complete)) && input_check (input, NULL))
    recording_add_note (recording, CUT_NOTE);

  joiner_free (self.joiner);
  ZSTD_freeDCtx (self.zstd);
  return step != STEP_FAILED;
}

bool
stashprof_read_segment (Input *input, Recording *recording, GError **error)
{
  return read_segments (input, recording, true, error);
}

static bool
read_stashprof (const ReadJob *job, GError **error)
{
  return read_segments (job->input, job->recording, false, error);
}

static bool
write_stashprof (const WriteJob *job, G_GNUC_UNUSED GError **error)
{
  g_autoptr (SegmentWriter) writer = segment_writer_new (job->recording, job->output);

  segment_writer_finish (writer);
  return true;
}

const Format format_stashprof = {
  .name = "stashprof",
  .title = "Stashprof profile",
  .extensions = (const char *const[]){ ".stashprof", NULL },
  .detect = detect,
  .has_magic = true,
  .brings_names = true,
  .reports_losses = true,
  .read = read_stashprof,
  .write = write_stashprof,
  .is_binary = true,
  .keeps = FORMAT_KEEPS_PLUMBING | FORMAT_KEEPS_KINDS | FORMAT_KEEPS_TIMES | FORMAT_KEEPS_THREADS |
           FORMAT_KEEPS_NAMES | FORMAT_KEEPS_LINES | FORMAT_KEEPS_MARKS | FORMAT_KEEPS_COUNTERS,
};

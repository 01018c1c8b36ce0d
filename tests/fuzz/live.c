/* The targets for what other programs send while we record. */
#include "lib/capture/program/parser.h"
#include "lib/capture/program/ring-reader.h"
#include "lib/capture/streams/muxer.h"
#include "lib/formats/ftrace/trace-parser.h"
#include "lib/formats/syscap/stream.h"
#include "lib/ingest/intake.h"
#include "tests/fuzz/targets.h"

enum
{
  /* The first word of a slot in the input. Any other value is a writer that never finishes. */
  SLOT_STAMPED = 0,
  SLOT_STAMPED_LATE = 1,

  MAX_SLOTS = 4096,
  READ_BYTES = 2 * RING_MAX_RECORD_BYTES,
  READ_NS = 1 << 30,
};

static void
take_in (void (*produce) (const uint8_t *bytes, size_t size, const void *data, const EventSink *sink),
         const uint8_t *bytes,
         size_t size,
         const void *data)
{
  g_autoptr (Recording) recording = recording_new ();
  g_autoptr (RunState) run = run_state_new (&fuzz_machine, false);
  g_autoptr (Intake) intake = intake_new (run, recording, &(IntakeSetup){ 0 });
  const EventSink sink = intake_get_sink (intake);

  produce (bytes, size, data, &sink);
  intake_finish (intake, NULL);
  fuzz_use_recording (recording, size / 2);
}

static void
produce_trace (const uint8_t *bytes, size_t size, const void *options, const EventSink *sink)
{
  g_autoptr (TraceParser) parser = trace_parser_new (sink, options);
  g_autoptr (LineSplitter) lines = line_splitter_new (trace_parser_add_line, parser);

  line_splitter_feed (lines, (const char *) bytes, size / 2);
  trace_parser_catch_up (parser);
  line_splitter_feed (lines, (const char *) bytes + size / 2, size - size / 2);
  line_splitter_finish (lines);
  trace_parser_finish (parser);
}

void
fuzz_trace (const uint8_t *bytes, size_t size, const void *data)
{
  if (size % 2 == 0)
    fuzz_format (bytes, size, &format_trace_text);
  else
    take_in (produce_trace, bytes, size, data);
}

static void
produce_captures (const uint8_t *bytes, size_t size, G_GNUC_UNUSED const void *data, const EventSink *sink)
{
  g_autoptr (Muxer) muxer = muxer_new (size % 2 == 1);
  Producer *piped = muxer_add_producer (muxer, "The pipe");
  g_autoptr (SyscapStream) stream = syscap_stream_new (producer_queue_frame, piped);
  g_autoptr (SyscapStream) ring =
      syscap_stream_new_headless (producer_queue_frame, muxer_add_producer (muxer, "The ring"));
  g_autoptr (GError) error = NULL;

  if (syscap_stream_feed (stream, bytes, size / 3, &error))
    muxer_dispatch (muxer, INT64_MAX, sink);
  if (error == NULL && syscap_stream_feed (stream, bytes + size / 3, size - size / 3, &error))
    syscap_stream_check_end (stream, &error);
  producer_queue_end (error, piped);
  if (size > SYSCAP_HEADER_BYTES)
    syscap_stream_feed (ring, bytes + SYSCAP_HEADER_BYTES, size - SYSCAP_HEADER_BYTES, NULL);
  muxer_dispatch (muxer, INT64_MAX, sink);
}

void
fuzz_capture_stream (const uint8_t *bytes, size_t size, const void *data)
{
  take_in (produce_captures, bytes, size, data);
}

static void
stamp_slots (StashprofBuffer_ *buffer, uint32_t which)
{
  for (uint64_t position = 0; position < buffer->head; position++)
    if (buffer->slots[position][0] == which)
      buffer->slots[position][0] = stashprof_stamp_ (position);
}

static void
parse_ring (RingReader *reader, ProgramParser *parser, const EventSink *sink)
{
  g_autofree uint8_t *records = g_malloc (READ_BYTES);

  for (bool has_more = true; has_more;)
    {
      RecordRun run = { records, ring_reader_read (reader, records, READ_BYTES, &has_more), READ_NS };

      for (int64_t until_ns = 0; until_ns != INT64_MAX;)
        until_ns = program_parser_parse (parser, &run, until_ns, sink);
    }
}

static void
produce_records (const uint8_t *bytes, size_t size, G_GNUC_UNUSED const void *data, const EventSink *sink)
{
  /* Static, because allocating one takes longer than a run. */
  static StashprofBuffer_ buffer;
  const size_t n_slots = MIN (size / STASHPROF_SLOT_BYTES_, MAX_SLOTS);
  g_autoptr (RingReader) reader = ring_reader_new (&buffer);
  g_autoptr (ProgramParser) parser = program_parser_new (&(ProgramParserSetup){
      .strings = (const char *) bytes, .strings_size = size, .tells_of_tasks = size % 2 == 0 });

  memset (buffer.slots[n_slots], 0, RING_MAX_RECORD_BYTES);
  if (n_slots > 0)
    memcpy (buffer.slots, bytes, n_slots * STASHPROF_SLOT_BYTES_);
  buffer.head = n_slots;
  stamp_slots (&buffer, SLOT_STAMPED);
  parse_ring (reader, parser, sink);
  stamp_slots (&buffer, SLOT_STAMPED_LATE);
  parse_ring (reader, parser, sink);

  g_autoptr (GArray) writers = program_parser_list_writers (parser);

  for (guint i = 0; i < writers->len; i += 2)
    program_parser_end_writer (parser, g_array_index (writers, WriterName, i).id, sink);
}

void
fuzz_shared_buffer (const uint8_t *bytes, size_t size, const void *data)
{
  take_in (produce_records, bytes, size, data);
}

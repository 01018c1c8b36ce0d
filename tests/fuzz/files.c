/* The targets for what is read from a file or a pipe. */
#include "tests/fuzz/targets.h"
#include "tests/support/stashprof-bytes.h"

static bool
is_in_format (const uint8_t *bytes, size_t size, const Format *format)
{
  g_autoptr (Input) input = input_new_for_bytes (bytes, size);
  const Format *found = formats_detect (input, NULL);

  return found == format;
}

static void
read_file (const uint8_t *bytes, size_t size, size_t choice)
{
  g_autoptr (FileReader) reader = file_reader_new (&fuzz_machine);
  g_autoptr (Input) input = input_new_for_bytes (bytes, size);
  g_autoptr (GError) error = NULL;

  if (!file_reader_read (reader, input, NULL, &error))
    g_assert_true (error != NULL && error->message[0] != '\0');

  /* The window shows what was read before a failure too. */
  g_autoptr (Recording) recording = file_reader_get_recording (reader);

  fuzz_use_recording (recording, choice);
}

void
fuzz_format (const uint8_t *bytes, size_t size, const void *data)
{
  if (is_in_format (bytes, size, data))
    read_file (bytes, size, size);
}

void
fuzz_stashprof (const uint8_t *bytes, size_t size, G_GNUC_UNUSED const void *data)
{
  g_autoptr (GByteArray) file = NULL;

  if (is_in_format (bytes, size, &format_stashprof))
    {
      read_file (bytes, size, size);
      return;
    }
  file = stashprof_pack (bytes, size);
  read_file (file->data, file->len, size);
}

void
fuzz_perf_records (const uint8_t *bytes, size_t size, G_GNUC_UNUSED const void *data)
{
  g_autoptr (GByteArray) file = g_byte_array_new ();

  g_byte_array_append (file, (const uint8_t *) PERF_PIPE_HEADER, sizeof PERF_PIPE_HEADER);
  g_byte_array_append (file, bytes, (guint) size);
  read_file (file->data, file->len, size);
}

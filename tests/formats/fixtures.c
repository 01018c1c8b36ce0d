#include "tests/formats/fixtures.h"

Recording *
recording_from_array (const GByteArray *bytes)
{
  return recording_from_bytes (bytes->data, bytes->len);
}

const char *
error_from_array (const GByteArray *bytes)
{
  return error_from_bytes (bytes->data, bytes->len);
}

const char *
fold_text (const char *text, const char *kind)
{
  g_autoptr (Recording) recording = recording_from_text (text);

  return folded_of (recording, kind);
}

void
assert_bytes_read_with_note (const void *bytes, size_t size, const char *folded, const char *note)
{
  g_autoptr (Recording) recording = recording_from_bytes (bytes, size);

  ck_assert_str_eq (folded_of (recording, NULL), folded);
  ck_assert_msg (has_note (recording, note), "no note says \"%s\"", note);
}

void
assert_read_with_note (const char *text, const char *folded, const char *note)
{
  assert_bytes_read_with_note (text, strlen (text), folded, note);
}

PerfBytes
perf_bytes_new_with_event (int byte_order, PerfAttr attr)
{
  PerfBytes file = perf_bytes_new_pipe (byte_order);

  put_attr_record (&file, &attr, 1);
  return file;
}

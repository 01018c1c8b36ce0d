#include "lib/formats/perf/field.h"

enum
{
  MAX_FIELD_TEXT_BYTES = 4096,
};

ExtraType
perf_field_get_extra_type (const PerfField *field)
{
  if (field->type == PERF_FIELD_UNSIGNED || field->type == PERF_FIELD_SIGNED)
    return EXTRA_NUMBER;
  return field->type == PERF_FIELD_ADDRESS ? EXTRA_ADDRESS : EXTRA_TEXT;
}

static int64_t
read_number (Cursor bytes, bool is_signed)
{
  switch (cursor_remaining (&bytes))
    {
    case 1:
      return is_signed ? (int64_t) (int8_t) cursor_u8 (&bytes) : (int64_t) cursor_u8 (&bytes);
    case 2:
      return is_signed ? (int64_t) (int16_t) cursor_u16 (&bytes) : (int64_t) cursor_u16 (&bytes);
    case 4:
      return is_signed ? (int64_t) (int32_t) cursor_u32 (&bytes) : (int64_t) cursor_u32 (&bytes);
    default:
      return (int64_t) cursor_u64 (&bytes);
    }
}

static Cursor
slice_at (Cursor whole, uint64_t offset, uint64_t size)
{
  cursor_bytes (&whole, offset);
  return cursor_slice (&whole, size);
}

ExtraValue
perf_field_read (const PerfField *field, Cursor raw, GStringChunk *texts)
{
  Cursor bytes = slice_at (raw, field->offset, field->size);

  if (field->type == PERF_FIELD_LOCATED_TEXT || field->type == PERF_FIELD_RELATIVE_TEXT)
    {
      const uint32_t place = cursor_u32 (&bytes);
      const uint64_t base =
          field->type == PERF_FIELD_RELATIVE_TEXT ? (uint64_t) field->offset + field->size : 0;

      bytes = slice_at (raw, base + (place & 0xffff), place >> 16);
    }
  else if (field->type != PERF_FIELD_TEXT)
    return (ExtraValue){ .number = read_number (bytes, field->type == PERF_FIELD_SIGNED) };

  if (bytes.failed)
    return (ExtraValue){ .text = NULL };
  return (ExtraValue){ .text = g_string_chunk_insert_len (
                           texts, (const char *) bytes.at,
                           MIN (cursor_remaining (&bytes), MAX_FIELD_TEXT_BYTES)) };
}

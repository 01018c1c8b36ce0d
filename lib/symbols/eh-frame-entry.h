/* Decodes the entries of .eh_frame. It needs only the C library and allocates nothing, so the library that is
 * loaded into profiled programs uses it too. Any thread may call it. */
#pragma once

#include <dwarf.h>

#include "lib/util/cursor.h"

typedef struct
{
  Cursor bytes;
  uint64_t address; /* of the first byte */
  size_t address_bytes;
} EhFrame;

/* A function's entry (FDE), with what it inherits from its common entry (CIE). */
typedef struct
{
  uint64_t start;
  uint64_t size;
  Cursor program;

  const uint8_t *common_entry;
  uint64_t code_factor;
  int64_t data_factor;
  uint8_t address_encoding;
  bool has_data;
  bool is_signal; /* its "caller" is the code that a signal interrupted */
  Cursor common_program;
} EhFunction;

/* Signed LEB128. */
static inline int64_t
eh_frame_read_signed (Cursor *cursor)
{
  const uint8_t *start = cursor->at;
  const uint64_t value = cursor_varint (cursor);
  const size_t n_bits = 7 * (size_t) (cursor->at - start);

  return (int64_t) (value != 0 && n_bits < 64 && value >> (n_bits - 1) ? value | UINT64_MAX << n_bits
                                                                       : value);
}

/* Reads a DW_EH_PE value, without adding the base address (such as pcrel) that the encoding selects. */
static inline uint64_t
eh_frame_read_encoded (const EhFrame *self, Cursor *cursor, uint8_t encoding)
{
  switch (encoding & 0x0f)
    {
    case DW_EH_PE_absptr:
      return self->address_bytes == sizeof (uint32_t) ? cursor_u32 (cursor) : cursor_u64 (cursor);
    case DW_EH_PE_uleb128:
      return cursor_varint (cursor);
    case DW_EH_PE_sleb128:
      return (uint64_t) eh_frame_read_signed (cursor);
    case DW_EH_PE_udata2:
      return cursor_u16 (cursor);
    case DW_EH_PE_sdata2:
      return (uint64_t) (int16_t) cursor_u16 (cursor);
    case DW_EH_PE_udata4:
      return cursor_u32 (cursor);
    case DW_EH_PE_sdata4:
      return (uint64_t) (int32_t) cursor_u32 (cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return cursor_u64 (cursor);
    default:
      cursor_fail (cursor);
      return 0;
    }
}

/* The contents of the entry at `offset`; the next entry starts at their end. Empty after the last entry. */
static inline Cursor
eh_frame_open_entry (const EhFrame *self, uint64_t offset)
{
  Cursor cursor = self->bytes;

  cursor_bytes (&cursor, offset);
  return cursor_slice (&cursor, cursor_u32 (&cursor));
}

static inline bool
eh_frame_read_common_entry (const EhFrame *self, Cursor entry, EhFunction *function)
{
  const uint8_t *start = entry.at;
  const size_t max_letters = 16;

  /* A CIE starts with an id of 0, a version, and the augmentation string that describes its data. */
  if (cursor_u32 (&entry) != 0 || cursor_u8 (&entry) == 0 ||
      memchr (entry.at, '\0', MIN (cursor_remaining (&entry), max_letters)) == NULL)
    return false;

  const char *letters = cursor_string (&entry);

  *function = (EhFunction){ .common_entry = start,
                            .has_data = letters[0] == 'z',
                            .is_signal = strchr (letters, 'S') != NULL };
  function->code_factor = cursor_varint (&entry);
  function->data_factor = eh_frame_read_signed (&entry);
  cursor_varint (&entry); /* the return address's column */
  for (Cursor data = cursor_slice (&entry, function->has_data ? cursor_varint (&entry) : 0); *letters != '\0';
       letters++)
    if (*letters == 'R')
      function->address_encoding = cursor_u8 (&data);
    else if (*letters == 'L')
      cursor_u8 (&data);
    else if (*letters == 'P')
      eh_frame_read_encoded (self, &data, cursor_u8 (&data));
  function->common_program = entry;
  return true;
}

/* Parses an FDE; false if `entry` is not a valid one. `function` must be zeroed or left from the previous
 * call: neighbouring FDEs mostly share a CIE, which is then not parsed again. */
static inline bool
eh_frame_read_function (const EhFrame *self, Cursor entry, EhFunction *function)
{
  const uint64_t offset = (uint64_t) (entry.at - self->bytes.at);
  const uint32_t distance = cursor_u32 (&entry);
  const Cursor common = eh_frame_open_entry (self, offset - distance);

  if (distance == 0 ||
      (common.at != function->common_entry && !eh_frame_read_common_entry (self, common, function)))
    return false;
  function->start = eh_frame_read_encoded (self, &entry, function->address_encoding);
  if ((function->address_encoding & 0x70) == DW_EH_PE_pcrel)
    function->start += self->address + offset + sizeof distance;
  function->size = eh_frame_read_encoded (self, &entry, function->address_encoding);
  cursor_bytes (&entry, function->has_data ? cursor_varint (&entry) : 0);
  function->program = entry;
  return !entry.failed && !function->common_program.failed;
}

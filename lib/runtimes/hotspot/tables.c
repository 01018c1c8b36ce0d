#include "lib/runtimes/hotspot/tables.h"

enum
{
  MAX_NUMBER_BYTES = 5,
  FIRST_CONTINUING_BYTE = 192,
  BITS_PER_BYTE = 6,

  LINES_END = 0,
  LINES_LONG_STEP = 0xff,
  SHORT_LINE_BITS = 3,
};

/* The UNSIGNED5 coding of Pack200. */
static uint32_t
read_unsigned (Cursor *table, uint8_t lowest_byte)
{
  uint32_t sum = 0;

  for (uint32_t i = 0; i < MAX_NUMBER_BYTES; i++)
    {
      const uint32_t byte = cursor_u8 (table);

      if (byte < lowest_byte)
        cursor_fail (table);
      sum += (byte - lowest_byte) << BITS_PER_BYTE * i;
      if (byte < FIRST_CONTINUING_BYTE)
        break;
    }
  return sum;
}

/* In two's complement. The lowest bit of the coded number is its sign. */
static uint32_t
read_signed (Cursor *table, uint8_t lowest_byte)
{
  const uint32_t coded = read_unsigned (table, lowest_byte);

  return coded >> 1 ^ -(coded & 1);
}

uint32_t
jvm_find_line (Cursor table, uint8_t lowest_byte, uint32_t bci)
{
  uint32_t start = 0;
  uint32_t line = 0;
  uint32_t best_start = 0;
  uint32_t best_line = 0;

  /* The rows are in no order. */
  for (uint8_t step; (step = cursor_u8 (&table)) != LINES_END;)
    {
      const bool is_long = step == LINES_LONG_STEP;

      start += is_long ? read_signed (&table, lowest_byte) : (uint32_t) step >> SHORT_LINE_BITS;
      line += is_long ? read_signed (&table, lowest_byte) : step & ((1U << SHORT_LINE_BITS) - 1);
      if (start <= bci && start >= best_start && (best_line == 0 || best_start != bci))
        {
          best_start = start;
          best_line = line;
        }
    }
  return table.failed || best_line > UINT16_MAX ? 0 : best_line;
}

bool
jvm_read_scope (Cursor table, uint8_t lowest_byte, uint32_t offset, JvmScope *scope)
{
  cursor_bytes (&table, offset);

  /* Methods count from 1. So do bytecodes, and 0 is the method's entry. */
  const uint32_t caller = read_unsigned (&table, lowest_byte);
  const uint32_t method = read_unsigned (&table, lowest_byte);
  const uint32_t bci = read_unsigned (&table, lowest_byte);

  if (table.failed || caller >= offset || method == 0)
    return false;
  *scope = (JvmScope){ caller, method - 1, bci > 0 ? bci - 1 : 0 };
  return true;
}

/* Decodes tables of lines and scopes, as HotSpot writes them before version 20 and from then on. */

#include "lib/runtimes/hotspot/tables.h"
#include "tests/support/testing.h"

enum
{
  N_ROUNDS = 500,
  N_ROWS = 20,
};

static void
put_byte (GByteArray *table, uint8_t byte)
{
  g_byte_array_append (table, &byte, 1);
}

static void
put_unsigned (GByteArray *table, uint8_t lowest_byte, uint32_t number)
{
  const uint32_t n_final = 192 - lowest_byte;

  for (int i = 0; i < 4 && number >= n_final; i++, number = (number - n_final) / 64)
    put_byte (table, 192 + (number - n_final) % 64);
  put_byte (table, number + lowest_byte);
}

static void
put_step (GByteArray *table, uint8_t lowest_byte, int32_t bci, int32_t line)
{
  if (bci > 0 && bci < 31 && line >= 0 && line < 8)
    {
      put_byte (table, bci << 3 | line);
      return;
    }
  put_byte (table, 0xff);
  put_unsigned (table, lowest_byte, bci < 0 ? -2 * bci - 1 : 2 * bci);
  put_unsigned (table, lowest_byte, line < 0 ? -2 * line - 1 : 2 * line);
}

static Cursor
first_bytes (const GByteArray *table, size_t size)
{
  return cursor_init (table->data, size, G_LITTLE_ENDIAN);
}

START_TEST (a_bytecode_has_the_line_of_the_row_before_it)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (int round = 0; round < N_ROUNDS; round++)
    {
      const uint8_t lowest_byte = round % 2;
      const int32_t spread = round % 4 < 2 ? 8 : 3000;
      g_autoptr (GByteArray) table = g_byte_array_new ();
      int32_t starts[N_ROWS + 1] = { 0 };
      int32_t lines[N_ROWS + 1] = { 0 };

      for (int i = 1; i <= N_ROWS; i++)
        {
          starts[i] = starts[i - 1] + g_rand_int_range (random, 2, spread);
          lines[i] = g_rand_int_range (random, 1, 2 * spread);
          put_step (table, lowest_byte, starts[i] - starts[i - 1], lines[i] - lines[i - 1]);
        }
      put_byte (table, 0);
      for (int i = 1; i <= N_ROWS; i++)
        {
          ck_assert_int_eq (jvm_find_line (first_bytes (table, table->len), lowest_byte, starts[i]),
                            lines[i]);
          ck_assert_int_eq (jvm_find_line (first_bytes (table, table->len), lowest_byte, starts[i] - 1),
                            lines[i - 1]);
        }

      const size_t cut = g_rand_int_range (random, 0, (int32_t) table->len);

      ck_assert_int_eq (jvm_find_line (first_bytes (table, cut), lowest_byte, starts[1]), 0);
    }
}
END_TEST

START_TEST (a_scope_is_read_unless_it_is_cut_or_would_loop)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (2);

  for (int round = 0; round < N_ROUNDS; round++)
    {
      const uint8_t lowest_byte = round % 2;
      const uint32_t offset = g_rand_int_range (random, 1, 500);
      const JvmScope written = { g_rand_int_range (random, 0, 500), g_rand_int (random) >> (1 + round % 31),
                                 g_rand_int_range (random, 0, 1 << 16) };
      g_autoptr (GByteArray) table = g_byte_array_set_size (g_byte_array_new (), offset);
      JvmScope read = written;

      put_unsigned (table, lowest_byte, written.caller);
      put_unsigned (table, lowest_byte, written.method + 1);
      put_unsigned (table, lowest_byte, written.bci + 1);
      ck_assert (!jvm_read_scope (first_bytes (table, table->len - 1), lowest_byte, offset, &read));
      if (written.caller < offset)
        read = (JvmScope){ 0 };
      ck_assert_int_eq (jvm_read_scope (first_bytes (table, table->len), lowest_byte, offset, &read),
                        written.caller < offset);
      ck_assert (read.caller == written.caller && read.method == written.method && read.bci == written.bci);
    }
}
END_TEST

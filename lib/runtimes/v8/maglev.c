#include "lib/runtimes/v8/maglev.h"

/* These are V8 13.6's. */
enum
{
  TAG_BITS = 2,
  TAG_WITH_MODE = 3, /* with other tags, the rest of the byte is a step in the code */
  SHORT_STEP_BITS = 6,

  MODE_SCRIPT_OFFSET = 17,
  MODE_INLINING = 18,
  MODE_REASON = 19,
  MODE_EXIT_INDEX = 20,
  MODE_LONG_STEP = 22,

  JUMP_BYTES = 6, /* of a conditional one with a 32-bit distance */
};

/* Relocations are written from the last byte to the first. The result is in order of index and of offset. */
static GArray *
read_exits (Cursor relocations)
{
  const size_t size = cursor_remaining (&relocations);
  g_autofree uint8_t *reversed = g_malloc (size);
  GArray *exits = g_array_new (FALSE, FALSE, sizeof (V8Position));
  V8Position exit = { 0 };

  for (size_t i = 0; i < size; i++)
    reversed[i] = relocations.at[size - 1 - i];
  for (Cursor cursor = cursor_init (reversed, size, G_LITTLE_ENDIAN); cursor_remaining (&cursor) > 0;)
    {
      const uint8_t byte = cursor_u8 (&cursor);
      const uint8_t mode = (byte & TAG_WITH_MODE) == TAG_WITH_MODE ? byte >> TAG_BITS : 0;

      if (mode == MODE_LONG_STEP)
        exit.offset += cursor_varint (&cursor) << SHORT_STEP_BITS;
      else
        exit.offset += (byte & TAG_WITH_MODE) == TAG_WITH_MODE ? cursor_u8 (&cursor) : byte >> TAG_BITS;
      if (mode == MODE_SCRIPT_OFFSET)
        exit.position = (int32_t) cursor_u32 (&cursor);
      else if (mode == MODE_INLINING)
        exit.inlining = (int32_t) cursor_u32 (&cursor);
      else if (mode == MODE_REASON)
        cursor_u8 (&cursor);
      else if (mode == MODE_EXIT_INDEX && cursor_u32 (&cursor) != exits->len)
        cursor_fail (&cursor);
      else if (mode == MODE_EXIT_INDEX)
        g_array_append_val (exits, exit);
      if (cursor.failed)
        g_array_set_size (exits, 0);
    }
  return exits;
}

static uint32_t
read_number (Cursor *cursor, uint32_t size)
{
  uint64_t number = 0;

  for (uint32_t i = 0; i < size; i++)
    number |= (uint64_t) cursor_u8 (cursor) << 8 * i;
  return number;
}

/* A safepoint is a return address, with the index and the offset of its exit, each plus one. */
static bool
add_calls (GArray *landmarks, const GArray *exits, Cursor table)
{
  cursor_u32 (&table);

  const uint32_t n_entries = cursor_u32 (&table);
  const uint32_t format = cursor_u32 (&table);
  const bool has_exits = (format & 1) != 0;
  const uint32_t register_bytes = format >> 1 & 7;
  const uint32_t offset_bytes = format >> 4 & 7;
  const uint32_t index_bytes = format >> 7 & 7;

  cursor_u32 (&table);
  for (uint32_t i = 0; has_exits && i < n_entries && !table.failed; i++)
    {
      const uint32_t offset = read_number (&table, offset_bytes);
      const uint32_t index = read_number (&table, index_bytes) - 1;
      const uint32_t exit_offset = read_number (&table, offset_bytes) - 1;

      cursor_bytes (&table, 1 + register_bytes);
      if (index == UINT32_MAX)
        continue;
      if (index >= exits->len || g_array_index (exits, V8Position, index).offset != exit_offset)
        return false;

      V8Position call = g_array_index (exits, V8Position, index);

      call.offset = offset - 1;
      g_array_append_val (landmarks, call);
    }
  return !table.failed;
}

static void
add_checks (GArray *landmarks, const GArray *exits, Cursor instructions)
{
  const V8Positions targets = { (const V8Position *) exits->data, exits->len };

  for (size_t end = JUMP_BYTES; end <= cursor_remaining (&instructions); end++)
    {
      Cursor jump = cursor_init (instructions.at + end - JUMP_BYTES, JUMP_BYTES, G_LITTLE_ENDIAN);

      if ((cursor_u16 (&jump) & 0xf0ff) != 0x800f)
        continue;

      const uint32_t target = end + cursor_u32 (&jump);
      const V8Position exit = v8_positions_find (targets, target);
      const V8Position check = { end - 1, V8_NO_POSITION, exit.inlining };

      if (target != 0 && exit.offset == target)
        g_array_append_val (landmarks, check);
    }
}

static int
compare_offsets (gconstpointer a, gconstpointer b)
{
  const uint32_t first = ((const V8Position *) a)->offset;
  const uint32_t second = ((const V8Position *) b)->offset;

  return (first > second) - (first < second);
}

GArray *
v8_find_landmarks (Cursor instructions, Cursor safepoints, Cursor relocations)
{
  g_autoptr (GArray) exits = read_exits (relocations);
  GArray *landmarks = g_array_new (FALSE, FALSE, sizeof (V8Position));

  if (!add_calls (landmarks, exits, safepoints))
    return g_array_set_size (landmarks, 0);
  add_checks (landmarks, exits, instructions);
  g_array_sort (landmarks, compare_offsets);
  return landmarks;
}

#include "lib/runtimes/python/objects.h"

#include "lib/util/cursor.h"

enum
{
  MAX_STRING_LENGTH = 4096,
  REPLACEMENT_CHARACTER = 0xfffd,

  /* Offsets from the end of the PyObject. */
  TYPE_NAME = 8,
  BYTES_CONTENTS = 16,
  STRING_STATE = 16,

  /* A string's state, after the bits that tell whether it is interned. */
  STATE_WIDTH_MASK = 7,
  STATE_COMPACT = 1 << 3,
  STATE_ASCII = 1 << 4,

  /* The reference counts of a free-threaded build. The shared one has two bits of flags. */
  LOCAL_COUNT = 12,
  SHARED_COUNT = 16,
  SHARED_COUNT_ONE = 4,
};

static bool
is_alive (ProcessMemory *memory, const PythonLayout *layout, uint64_t address)
{
  if (layout->is_free_threaded)
    return process_memory_read_number (memory, address + LOCAL_COUNT, sizeof (uint32_t)) != 0 ||
           process_memory_read_word (memory, address + SHARED_COUNT) >= SHARED_COUNT_ONE;

  /* The allocator puts a pointer in place of a freed object's count. The top 16 bits may be flags. */
  const uint64_t count = process_memory_read_word (memory, address);

  return (uint32_t) count != 0 && (uint16_t) (count >> 32) == 0;
}

/* By name, because an executable may have its own copy of a library's type, at another address. */
bool
python_object_is (ProcessMemory *memory, const PythonLayout *layout, uint64_t address, const char *type_name)
{
  const uint64_t type = process_memory_read_word (memory, address + layout->object_size - sizeof (uint64_t));
  const uint64_t name = process_memory_read_word (memory, type + layout->object_size + TYPE_NAME);
  const size_t size = strlen (type_name) + 1;
  g_autofree char *found = process_memory_copy (memory, name, size, size);

  return found != NULL && g_str_equal (found, type_name) && is_alive (memory, layout, address);
}

static uint32_t
read_state (ProcessMemory *memory, const PythonLayout *layout, uint64_t address)
{
  const uint32_t n_interned_bits = layout->is_free_threaded && layout->version >= PYTHON_3_14 ? 8 : 2;

  return process_memory_read_number (memory, address + layout->object_size + STRING_STATE,
                                     sizeof (uint32_t)) >>
         n_interned_bits;
}

/* Other text than ASCII comes after room for its UTF-8 form. Before 3.12, both also had a wchar_t form. */
static uint32_t
get_text_offset (const PythonLayout *layout, bool is_ascii)
{
  if (layout->version < PYTHON_3_12)
    return layout->object_size + (is_ascii ? 32 : 56);
  return layout->object_size + (is_ascii ? 24 : 40);
}

/* A file's name holds surrogates for the bytes that were not UTF-8. */
static char *
convert_to_utf8 (const void *characters, size_t length, uint32_t width)
{
  Cursor cursor = cursor_init (characters, length * width, G_LITTLE_ENDIAN);
  GString *text = g_string_sized_new (length);

  for (size_t i = 0; i < length; i++)
    {
      const gunichar c = width == 1   ? cursor_u8 (&cursor)
                         : width == 2 ? cursor_u16 (&cursor)
                                      : cursor_u32 (&cursor);

      g_string_append_unichar (text, c != 0 && g_unichar_validate (c) ? c : REPLACEMENT_CHARACTER);
    }
  return g_string_free (text, FALSE);
}

char *
python_read_string (ProcessMemory *memory, const PythonLayout *layout, uint64_t address)
{
  const uint64_t length = process_memory_read_word (memory, address + layout->object_size);
  const uint32_t state = read_state (memory, layout, address);
  const uint32_t width = state & STATE_WIDTH_MASK;

  if (!python_object_is (memory, layout, address, "str") || (state & STATE_COMPACT) == 0 ||
      (width != 1 && width != 2 && width != 4) || length > MAX_STRING_LENGTH)
    return NULL;

  const uint64_t text = address + get_text_offset (layout, (state & STATE_ASCII) != 0);
  g_autofree void *characters = process_memory_copy (memory, text, length * width, length * width);

  return characters != NULL ? convert_to_utf8 (characters, length, width) : NULL;
}

GBytes *
python_read_bytes (ProcessMemory *memory, const PythonLayout *layout, uint64_t address, size_t max_size)
{
  if (!python_object_is (memory, layout, address, "bytes"))
    return NULL;

  const uint64_t size = process_memory_read_word (memory, address + layout->object_size);
  void *contents =
      process_memory_copy (memory, address + layout->object_size + BYTES_CONTENTS, size, max_size);

  return contents != NULL ? g_bytes_new_take (contents, size) : NULL;
}

#include "tests/support/stashprof-bytes.h"

#include <zlib.h>
#include <zstd.h>

#include "lib/formats/stashprof/schema.h"
#include "lib/util/cursor.h"

static void
put_u32 (GByteArray *file, size_t value)
{
  g_byte_array_append (file, (const uint8_t *) &(uint32_t){ GUINT32_TO_LE (value) }, 4);
}

static void
end_header (GByteArray *file, size_t size)
{
  put_u32 (file, crc32_z (0, file->data + file->len - (size - 4), size - 4));
}

static void
add_segment_header (GByteArray *file, uint32_t minor)
{
  g_byte_array_append (file, (const uint8_t *) STASHPROF_MAGIC, MAGIC_BYTES);
  put_u32 (file, minor << 16 | VERSION_MAJOR);
  end_header (file, SEGMENT_HEADER_BYTES);
}

GByteArray *
stashprof_new_segment (void)
{
  GByteArray *file = g_byte_array_new ();

  add_segment_header (file, 0);
  return file;
}

void
stashprof_set_minor_version (GByteArray *file, uint16_t minor)
{
  g_autoptr (GByteArray) header = g_byte_array_new ();

  add_segment_header (header, minor);
  memcpy (file->data, header->data, header->len);
}

void
stashprof_add_chunk (GByteArray *file, const char *tag, const void *tables, size_t size)
{
  g_autofree uint8_t *packed = g_malloc (ZSTD_compressBound (size));
  const size_t packed_size = ZSTD_compress (packed, ZSTD_compressBound (size), tables, size, 1);

  g_byte_array_append (file, (const uint8_t *) tag, TAG_BYTES);
  put_u32 (file, packed_size);
  put_u32 (file, size);
  put_u32 (file, crc32_z (0, packed, packed_size));
  end_header (file, CHUNK_HEADER_BYTES);
  g_byte_array_append (file, packed, (guint) packed_size);
}

GByteArray *
stashprof_pack (const uint8_t *tables, size_t size)
{
  GByteArray *file = g_byte_array_new ();

  while (size > 0)
    {
      const uint8_t *next = memmem (tables, size, SEGMENT_BREAK, strlen (SEGMENT_BREAK));
      const size_t length = next != NULL ? (size_t) (next - tables) : size;
      const size_t step = MIN (length + strlen (SEGMENT_BREAK), size);

      add_segment_header (file, 0);
      stashprof_add_chunk (file, CHUNK_DATA, tables, length);
      stashprof_add_chunk (file, CHUNK_DONE, "", 0);
      tables += step;
      size -= step;
    }
  return file;
}

GByteArray *
stashprof_unpack (const uint8_t *file, size_t size)
{
  GByteArray *tables = g_byte_array_new ();
  g_autofree uint8_t *plain = g_malloc (MAX_CHUNK_BYTES);
  Cursor rest = cursor_init (file, size, G_LITTLE_ENDIAN);

  cursor_bytes (&rest, SEGMENT_HEADER_BYTES);
  for (;;)
    {
      Cursor header = cursor_slice (&rest, CHUNK_HEADER_BYTES);

      cursor_bytes (&header, TAG_BYTES);

      const Cursor packed = cursor_slice (&rest, cursor_u32 (&header));
      const size_t length = ZSTD_decompress (plain, MAX_CHUNK_BYTES, packed.at, cursor_remaining (&packed));

      if (rest.failed || ZSTD_isError (length))
        return tables;
      g_byte_array_append (tables, plain, (guint) length);
    }
}

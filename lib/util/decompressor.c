#include "lib/util/decompressor.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "lib/util/cursor.h"

struct Decompressor
{
  bool (*step) (Decompressor *self, DecompressorBuffers *buffers, GError **error);
  bool is_at_rest;
  z_stream *gzip;
  ZSTD_DStream *zstd;
  int byte_order;
};

static void
advance (DecompressorBuffers *buffers, size_t n_read, size_t n_written)
{
  buffers->in += n_read;
  buffers->in_size -= n_read;
  buffers->out += n_written;
  buffers->out_size -= n_written;
}

static bool
step_gzip (Decompressor *self, DecompressorBuffers *buffers, GError **error)
{
  z_stream *stream = self->gzip;
  int result;

  /* Another member may follow, or the zeros that tape blocks are padded with. */
  while (self->is_at_rest && buffers->in_size > 0 && buffers->in[0] == 0)
    advance (buffers, 1, 0);
  if (self->is_at_rest && buffers->in_size == 0)
    return true;

  stream->next_in = buffers->in;
  stream->avail_in = (uInt) MIN (buffers->in_size, G_MAXINT);
  stream->next_out = buffers->out;
  stream->avail_out = (uInt) MIN (buffers->out_size, G_MAXINT);
  result = inflate (stream, Z_NO_FLUSH);
  advance (buffers, stream->next_in - buffers->in, stream->next_out - buffers->out);

  self->is_at_rest = result == Z_STREAM_END;
  if (self->is_at_rest)
    inflateReset (stream);
  else if (result != Z_OK && result != Z_BUF_ERROR)
    return fail (error, STASHPROF_ERROR_DAMAGED, "its gzip compression is damaged: %s",
                 stream->msg != NULL ? stream->msg : zError (result));
  return true;
}

static bool
step_zstd (Decompressor *self, DecompressorBuffers *buffers, GError **error)
{
  ZSTD_inBuffer in = { .src = buffers->in, .size = buffers->in_size };
  ZSTD_outBuffer out = { .dst = buffers->out, .size = buffers->out_size };
  const size_t result = ZSTD_decompressStream (self->zstd, &out, &in);

  if (ZSTD_isError (result))
    return fail (error, STASHPROF_ERROR_DAMAGED, "its zstd compression is damaged: %s",
                 ZSTD_getErrorName (result));
  if (in.pos > 0 || out.pos > 0)
    self->is_at_rest = result == 0;
  advance (buffers, in.pos, out.pos);
  return true;
}

/* By hand, since a static program cannot load iconv's modules. */
static bool
step_utf16 (Decompressor *self, DecompressorBuffers *buffers, G_GNUC_UNUSED GError **error)
{
  while (buffers->out_size >= 4)
    {
      Cursor in = cursor_init (buffers->in, buffers->in_size, self->byte_order);
      gunichar character = cursor_u16 (&in);
      size_t n_read = 2;

      if ((character & 0xfc00) == 0xd800)
        {
          const gunichar low = cursor_u16 (&in);

          if ((low & 0xfc00) == 0xdc00)
            {
              character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
              n_read = 4;
            }
        }
      if (in.failed)
        break;
      if (!g_unichar_validate (character))
        character = 0xfffd;
      advance (buffers, n_read, g_unichar_to_utf8 (character, (char *) buffers->out));
    }
  self->is_at_rest = buffers->in_size == 0;
  return true;
}

static bool
starts_with (const uint8_t *bytes, size_t size, const char *magic)
{
  return size >= strlen (magic) && memcmp (bytes, magic, strlen (magic)) == 0;
}

/* With a byte-order mark, or four characters of ASCII. */
static bool
is_utf16 (const uint8_t *bytes, size_t size, int byte_order)
{
  Cursor in = cursor_init (bytes, size, byte_order);

  for (size_t i = 0; i < DECODER_MAGIC_BYTES / 2; i++)
    {
      const uint16_t unit = cursor_u16 (&in);

      if (i == 0 && unit == 0xfeff)
        return true;
      if (unit > '~' || !(g_ascii_isprint (unit) || g_ascii_isspace (unit)))
        return false;
    }
  return true;
}

Decompressor *
decompressor_new (const uint8_t *bytes, size_t size)
{
  Decompressor decompressor;

  if (starts_with (bytes, size, "\x1f\x8b\x08"))
    {
      decompressor = (Decompressor){ .step = step_gzip, .gzip = g_new0 (z_stream, 1) };
      if (inflateInit2 (decompressor.gzip, 16 + MAX_WBITS) != Z_OK)
        g_error ("out of memory for zlib");
    }
  else if (starts_with (bytes, size, "\x28\xb5\x2f\xfd") || starts_with (bytes, size, "\x50\x2a\x4d\x18"))
    decompressor = (Decompressor){ .step = step_zstd, .zstd = ZSTD_createDStream () };
  else if (is_utf16 (bytes, size, G_LITTLE_ENDIAN))
    decompressor = (Decompressor){ .step = step_utf16, .byte_order = G_LITTLE_ENDIAN };
  else if (is_utf16 (bytes, size, G_BIG_ENDIAN))
    decompressor = (Decompressor){ .step = step_utf16, .byte_order = G_BIG_ENDIAN };
  else
    return NULL;
  return g_memdup2 (&decompressor, sizeof decompressor);
}

void
decompressor_free (Decompressor *self)
{
  if (self == NULL)
    return;
  if (self->gzip != NULL)
    inflateEnd (self->gzip);
  g_free (self->gzip);
  ZSTD_freeDStream (self->zstd);
  g_free (self);
}

bool
decompressor_step (Decompressor *self, DecompressorBuffers *buffers, GError **error)
{
  return self->step (self, buffers, error);
}

bool
decompressor_is_at_rest (const Decompressor *self)
{
  return self->is_at_rest;
}

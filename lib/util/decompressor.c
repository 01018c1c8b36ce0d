#include "lib/util/decompressor.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "lib/util/cursor.h"

enum
{
  UTF16_STEP_UNITS = 4096,
  MAX_UTF8_PER_UNIT = 3,
};

struct Decompressor
{
  Encoding encoding;
  bool is_at_rest;
  z_stream gzip;
  ZSTD_DStream *zstd;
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
  z_stream *stream = &self->gzip;
  int result;

  /* After a gzip member comes another member, or zero padding as on tape. */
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

/* Not g_convert(), since a static program cannot load iconv's modules. */
static bool
step_utf16 (Decompressor *self, DecompressorBuffers *buffers, GError **error)
{
  gunichar2 units[UTF16_STEP_UNITS];
  const size_t n_units =
      MIN (G_N_ELEMENTS (units), MIN (buffers->in_size / 2, buffers->out_size / MAX_UTF8_PER_UNIT));
  Cursor in = cursor_init (buffers->in, buffers->in_size,
                           self->encoding == ENCODING_UTF16_LE ? G_LITTLE_ENDIAN : G_BIG_ENDIAN);
  glong n_read;
  glong n_written;

  /* GLib would stop at a NUL, which in text input ends a line. */
  for (size_t i = 0; i < n_units; i++)
    if ((units[i] = cursor_u16 (&in)) == 0)
      units[i] = '\n';

  g_autofree char *text = g_utf16_to_utf8 (units, (glong) n_units, &n_read, &n_written, NULL);

  if (text == NULL)
    return fail (error, STASHPROF_ERROR_DAMAGED,
                 "its UTF-16 text is damaged: half of a surrogate pair is missing");
  memcpy (buffers->out, text, n_written);
  advance (buffers, n_read * sizeof *units, n_written);
  self->is_at_rest = buffers->in_size == 0;
  return true;
}

Encoding
encoding_from_magic (const uint8_t *bytes, size_t size)
{
  static const struct
  {
    const char *magic;
    Encoding encoding;
  } magics[] = {
    { "\x1f\x8b\x08", ENCODING_GZIP },     { "\x28\xb5\x2f\xfd", ENCODING_ZSTD },
    { "\x50\x2a\x4d\x18", ENCODING_ZSTD }, /* a skippable frame, as pzstd writes */
    { "\xff\xfe", ENCODING_UTF16_LE },     { "\xfe\xff", ENCODING_UTF16_BE },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (magics); i++)
    if (size >= strlen (magics[i].magic) && memcmp (bytes, magics[i].magic, strlen (magics[i].magic)) == 0)
      return magics[i].encoding;
  return ENCODING_NONE;
}

Decompressor *
decompressor_new (Encoding encoding)
{
  Decompressor *self = g_new0 (Decompressor, 1);

  self->encoding = encoding;
  if ((encoding == ENCODING_GZIP && inflateInit2 (&self->gzip, 16 + MAX_WBITS) != Z_OK) ||
      (encoding == ENCODING_ZSTD && (self->zstd = ZSTD_createDStream ()) == NULL))
    g_error ("out of memory for decompression");
  return self;
}

void
decompressor_free (Decompressor *self)
{
  if (self == NULL)
    return;
  if (self->encoding == ENCODING_GZIP)
    inflateEnd (&self->gzip);
  ZSTD_freeDStream (self->zstd);
  g_free (self);
}

bool
decompressor_step (Decompressor *self, DecompressorBuffers *buffers, GError **error)
{
  return self->encoding == ENCODING_GZIP   ? step_gzip (self, buffers, error)
         : self->encoding == ENCODING_ZSTD ? step_zstd (self, buffers, error)
                                           : step_utf16 (self, buffers, error);
}

bool
decompressor_is_at_rest (const Decompressor *self)
{
  return self->is_at_rest;
}

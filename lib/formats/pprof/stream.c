#include "lib/formats/pprof/stream.h"

#include <zlib.h>

enum
{
  CHUNK_BYTES = 64 << 10,
  GZIP_WINDOW_BITS = MAX_WBITS + 16,
  MEMORY_LEVEL = 8,
};

struct PprofStream
{
  Output *output;
  z_stream deflater;
  GByteArray *pending;
  GHashTable *text_indexes;
  uint8_t chunk[CHUNK_BYTES];
};

PprofStream *
pprof_stream_new (Output *output)
{
  PprofStream *self = g_new0 (PprofStream, 1);

  self->output = output;
  self->pending = g_byte_array_new ();
  self->text_indexes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  if (deflateInit2 (&self->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                    Z_DEFAULT_STRATEGY) != Z_OK)
    g_error ("out of memory for gzip");
  pprof_stream_add_text (self, "");
  return self;
}

static void
compress_pending (PprofStream *self, int flush)
{
  self->deflater.next_in = self->pending->data;
  self->deflater.avail_in = self->pending->len;
  do
    {
      self->deflater.next_out = self->chunk;
      self->deflater.avail_out = sizeof self->chunk;
      deflate (&self->deflater, flush);
      output_write (self->output, self->chunk, sizeof self->chunk - self->deflater.avail_out);
    }
  while (self->deflater.avail_out == 0);
  g_byte_array_set_size (self->pending, 0);
}

void
pprof_stream_free (PprofStream *self)
{
  if (self == NULL)
    return;
  compress_pending (self, Z_FINISH);
  deflateEnd (&self->deflater);
  g_byte_array_unref (self->pending);
  g_hash_table_unref (self->text_indexes);
  g_free (self);
}

void
pprof_stream_write (PprofStream *self, const Pprof__Profile *part)
{
  const guint start = self->pending->len;

  g_byte_array_set_size (self->pending, start + (guint) pprof__profile__get_packed_size (part));
  pprof__profile__pack (part, self->pending->data + start);
  if (self->pending->len >= CHUNK_BYTES)
    compress_pending (self, Z_NO_FLUSH);
}

uint64_t
pprof_stream_add_text (PprofStream *self, const char *text)
{
  const guint n_texts = g_hash_table_size (self->text_indexes);
  gpointer index = NULL;

  if (text == NULL || g_hash_table_lookup_extended (self->text_indexes, text, NULL, &index))
    return GPOINTER_TO_UINT (index);

  char *copy = g_strdup (text);

  g_hash_table_insert (self->text_indexes, copy, GUINT_TO_POINTER (n_texts));
  pprof_stream_add (self, texts, copy);
  return n_texts;
}

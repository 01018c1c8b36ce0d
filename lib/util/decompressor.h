/* Decodes a stream of gzip, zstd or UTF-16, a buffer at a time. Use a decompressor from one thread. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

typedef struct Decompressor Decompressor;

typedef enum
{
  ENCODING_NONE,
  ENCODING_GZIP,
  ENCODING_ZSTD,
  ENCODING_UTF16_LE, /* these two give UTF-8 */
  ENCODING_UTF16_BE,
} Encoding;

enum
{
  ENCODING_MAGIC_BYTES = 4,
};

/* The input and the free space for output. A step advances both. */
typedef struct
{
  const uint8_t *in;
  size_t in_size;
  uint8_t *out;
  size_t out_size;
} DecompressorBuffers;

/* Detects the encoding from a stream's magic number or UTF-16 byte-order mark. */
Encoding encoding_from_magic (const uint8_t *bytes, size_t size);

/* `encoding` is not ENCODING_NONE. */
Decompressor *decompressor_new (Encoding encoding);
void decompressor_free (Decompressor *self);

/* Given 6 bytes of space or more, it makes no progress only when it needs more input. */
bool decompressor_step (Decompressor *self, DecompressorBuffers *buffers, GError **error);

/* Whether the input so far is complete, so that ending here is not a truncation. */
bool decompressor_is_at_rest (const Decompressor *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Decompressor, decompressor_free)

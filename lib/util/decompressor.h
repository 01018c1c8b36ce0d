/* The wrappings that an input takes off: gzip, zstd and UTF-16. Use a decompressor from one thread. */
#pragma once

#include <stdint.h>

#include "lib/util/error.h"

typedef struct Decompressor Decompressor;

enum
{
  DECODER_MAGIC_BYTES = 8,
};

/* Both sides of one step; the decompressor moves them on. */
typedef struct
{
  const uint8_t *in;
  size_t in_size;
  uint8_t *out;
  size_t out_size;
} DecompressorBuffers;

/* NULL if a stream that starts like this is not wrapped. */
Decompressor *decompressor_new (const uint8_t *bytes, size_t size);
void decompressor_free (Decompressor *self);

/* It moves nothing only when it needs more input than it was given. */
bool decompressor_step (Decompressor *self, DecompressorBuffers *buffers, GError **error);

/* Whether the stream may end here. */
bool decompressor_is_at_rest (const Decompressor *self);

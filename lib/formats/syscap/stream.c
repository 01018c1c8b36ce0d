#include "lib/formats/syscap/stream.h"

#include <inttypes.h>

struct SyscapStream
{
  SyscapFrameFunc func;
  gpointer data;
  bool has_header;
  int byte_order;
  uint64_t offset;     /* of the next frame */
  GByteArray *pending; /* the bytes of that frame received so far */
};

SyscapStream *
syscap_stream_new (SyscapFrameFunc func, gpointer data)
{
  SyscapStream *self = g_new (SyscapStream, 1);

  *self = (SyscapStream){ func, data, .byte_order = G_BYTE_ORDER, .pending = g_byte_array_new () };
  return self;
}

SyscapStream *
syscap_stream_new_headless (SyscapFrameFunc func, gpointer data)
{
  SyscapStream *self = syscap_stream_new (func, data);

  self->has_header = true;
  return self;
}

void
syscap_stream_free (SyscapStream *self)
{
  if (self == NULL)
    return;
  g_byte_array_unref (self->pending);
  g_free (self);
}

/* The size of the frame or header at `bytes`, or 0 with an error. No valid frame size equals the start of the
 * magic number, in either byte order. */
static size_t
measure (const SyscapStream *self, const uint8_t *bytes, GError **error)
{
  const size_t size = syscap_frame_get_size (bytes, self->byte_order);

  if (syscap_has_magic (bytes, SYSCAP_FRAME_HEADER_BYTES))
    return SYSCAP_HEADER_BYTES;
  if (!self->has_header)
    return fail (error, STASHPROF_ERROR_DAMAGED, "it is not a Sysprof capture");
  if (size == 0)
    fail (error, STASHPROF_ERROR_DAMAGED, "the frame at byte %" PRIu64 " has an impossible size",
          self->offset);
  return size;
}

static bool
take (SyscapStream *self, const uint8_t *bytes, size_t size, GError **error)
{
  SyscapHeader header;

  self->offset += size;
  if (!syscap_has_magic (bytes, size))
    {
      const SyscapFrame frame = syscap_frame_parse (bytes, self->byte_order);

      self->func (&frame, self->data);
      return true;
    }
  if (!syscap_header_parse (bytes, &header, error))
    return false;
  self->has_header = true;
  self->byte_order = header.byte_order;
  return true;
}

bool
syscap_stream_feed (SyscapStream *self, const void *bytes, size_t size, GError **error)
{
  GByteArray *pending = g_byte_array_append (self->pending, bytes, (guint) size);
  size_t start = 0;

  while (pending->len - start >= SYSCAP_FRAME_HEADER_BYTES)
    {
      const size_t next_size = measure (self, pending->data + start, error);

      if (next_size > pending->len - start)
        break;
      if (next_size == 0 || !take (self, pending->data + start, next_size, error))
        return false;
      start += next_size;
    }
  if (start > 0)
    g_byte_array_remove_range (pending, 0, (guint) start);
  return true;
}

bool
syscap_stream_check_end (const SyscapStream *self, GError **error)
{
  return self->pending->len == 0 ||
         fail (error, STASHPROF_ERROR_DAMAGED, "it ends inside the %s at byte %" PRIu64,
               self->has_header ? "frame" : "header", self->offset);
}

#include "tests/support/capture.h"

#include <string.h>

void
capture_clear (Capture *self)
{
  g_byte_array_unref (self->bytes);
}

void
capture_set (Capture *self, guint at, uint64_t value, guint size)
{
  for (guint i = 0; i < size; i++)
    self->bytes->data[at + (self->is_big ? size - 1 - i : i)] = (uint8_t) (value >> 8 * i);
}

void
capture_put (Capture *self, uint64_t value, guint size)
{
  g_byte_array_set_size (self->bytes, self->bytes->len + size);
  capture_set (self, self->bytes->len - size, value, size);
}

void
capture_put_text (Capture *self, const char *text, size_t size)
{
  for (size_t i = 0; i < MAX (size, strlen (text) + 1); i++)
    capture_put (self, i < strlen (text) ? (uint8_t) text[i] : 0, 1);
}

Capture
capture_new (bool is_big)
{
  Capture self = { g_byte_array_new (), is_big, 0 };

  capture_put_text (&self, is_big ? "\x5e\x97\xca\xfd\x01" : "\x5e\x97\xca\xfd\x01\x01", 256);
  return self;
}

void
capture_begin (Capture *self, uint8_t type, int32_t pid, int64_t time_ns)
{
  self->frame_start = self->bytes->len;
  capture_put (self, 0, 4);
  capture_put (self, (uint64_t) pid, 4);
  capture_put (self, (uint64_t) time_ns, 8);
  capture_put (self, type, 1);
  capture_put_text (self, "", 7);
}

void
capture_end (Capture *self)
{
  while (self->bytes->len % 8 != 0)
    capture_put (self, 0, 1);
  capture_set (self, self->frame_start, self->bytes->len - self->frame_start, 2);
}

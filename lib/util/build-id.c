#include "lib/util/build-id.h"

#include <glib.h>
#include <string.h>

BuildId
build_id_from_bytes (const void *bytes, size_t size)
{
  BuildId id = { .size = (uint8_t) MIN (size, BUILD_ID_MAX_BYTES) };

  if (id.size > 0)
    memcpy (id.bytes, bytes, id.size);
  return id;
}

BuildId
build_id_from_hex (const char *hex)
{
  BuildId id = { 0 };

  for (; hex[0] != '\0'; hex += 2)
    {
      if (!g_ascii_isxdigit (hex[0]) || !g_ascii_isxdigit (hex[1]))
        return (BuildId){ 0 };
      if (id.size < BUILD_ID_MAX_BYTES)
        id.bytes[id.size++] = (uint8_t) (g_ascii_xdigit_value (hex[0]) * 16 + g_ascii_xdigit_value (hex[1]));
    }
  return id;
}

char *
build_id_to_hex (const BuildId *self)
{
  GString *hex = g_string_new (NULL);

  for (size_t i = 0; i < self->size; i++)
    g_string_append_printf (hex, "%02x", self->bytes[i]);
  return g_string_free (hex, FALSE);
}

static size_t
unpadded_size (const BuildId *self)
{
  size_t size = self->size;

  while (size > 0 && self->bytes[size - 1] == 0)
    size--;
  return size;
}

bool
build_id_matches (const BuildId *a, const BuildId *b)
{
  const size_t size = unpadded_size (a);

  return size > 0 && size == unpadded_size (b) && memcmp (a->bytes, b->bytes, size) == 0;
}

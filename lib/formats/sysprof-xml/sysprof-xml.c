#include "lib/formats/sysprof-xml/sysprof-xml.h"

const uint8_t *
sysprof_xml_find_start (const uint8_t *bytes, size_t size)
{
  static const char root[] = "<profile>";
  static const char first_child[] = "<size>";
  const uint8_t *end = bytes + size;

  for (const uint8_t *at = bytes; (at = memmem (at, (size_t) (end - at), root, strlen (root))) != NULL; at++)
    {
      const uint8_t *next = at + strlen (root);

      while (next < end && g_ascii_isspace (*next))
        next++;
      if ((size_t) (end - next) >= strlen (first_child) &&
          memcmp (next, first_child, strlen (first_child)) == 0)
        return at;
    }
  return NULL;
}

static bool
detect (const uint8_t *bytes, size_t size)
{
  return sysprof_xml_find_start (bytes, size) != NULL;
}

const Format format_sysprof_xml = {
  .name = "sysprof-xml",
  .title = "Sysprof 1.x XML",
  .extensions = (const char *const[]){ ".sysprof", ".xml", NULL },
  .detect = detect,
  .read = sysprof_xml_read,
  .write = sysprof_xml_write,
  .keeps = FORMAT_KEEPS_NAMES,
  .counts_samples = true,
};

#include "lib/formats/perfcore/perfcore.h"

#include "lib/formats/common/json-sniff.h"

/* The table of strings, or of regions in an old file, may fill the whole detection buffer. */
static bool
detect (const uint8_t *bytes, size_t size)
{
  const bool has_table =
      json_sniff_key (bytes, size, "strings") || json_sniff_key (bytes, size, "executable");

  if (json_sniff_key (bytes, size, "events"))
    return has_table || (json_sniff_key (bytes, size, "timestamp") && json_sniff_key (bytes, size, "stack"));
  return has_table && size >= FORMAT_SNIFF_BYTES;
}

const Format format_perfcore = {
  .name = "perfcore",
  .title = "SerenityOS perfcore",
  .extensions = (const char *const[]){ ".perfcore", ".profile", NULL },
  .detect = detect,
  .reports_losses = true,
  .keeps = FORMAT_KEEPS_TIMES | FORMAT_KEEPS_THREADS | FORMAT_KEEPS_MARKS,
  .counts_samples = true,
#ifdef HAVE_YAJL
  .read = perfcore_read,
  .write = perfcore_write,
#else
  .missing_library = "yajl",
#endif
};

#include "lib/formats/speedscope/speedscope.h"

#include "lib/formats/common/json-sniff.h"

const SpeedscopeUnit *
speedscope_find_unit (const char *name)
{
  static const SpeedscopeUnit units[] = {
    { SPEEDSCOPE_NO_UNIT, "cpu", UNIT_SAMPLES, 1 },
    { "bytes", "bytes", UNIT_BYTES, 1 },
    { "nanoseconds", "time", UNIT_NANOSECONDS, 1 },
    { "microseconds", "time", UNIT_NANOSECONDS, 1000 },
    { "milliseconds", "time", UNIT_NANOSECONDS, 1000000 },
    { "seconds", "time", UNIT_NANOSECONDS, NS_PER_SECOND },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (units); i++)
    if (g_str_equal (name, units[i].name))
      return &units[i];
  return NULL;
}

/* Members come in any order, and one long list may fill the whole detection buffer. */
static bool
detect (const uint8_t *bytes, size_t size)
{
  static const char *const profile_keys[] = {
    "unit", "startValue", "endValue", "samples", "weights", "events"
  };

  if (json_sniff_key (bytes, size, "$schema") &&
      memmem (bytes, size, SPEEDSCOPE_SCHEMA, strlen (SPEEDSCOPE_SCHEMA)) != NULL)
    return true;
  if (json_sniff_key (bytes, size, "profiles"))
    for (size_t i = 0; i < G_N_ELEMENTS (profile_keys); i++)
      if (json_sniff_key (bytes, size, profile_keys[i]))
        return true;
  return json_sniff_key (bytes, size, "shared") && json_sniff_key (bytes, size, "frames");
}

const Format format_speedscope = {
  .name = "speedscope",
  .title = "speedscope JSON",
  .extensions = (const char *const[]){ ".speedscope.json", ".speedscope", ".json", NULL },
  .detect = detect,
  .keeps = FORMAT_KEEPS_KINDS | FORMAT_KEEPS_THREADS | FORMAT_KEEPS_NAMES,
#ifdef HAVE_YAJL
  .read = speedscope_read,
  .write = speedscope_write,
#else
  .missing_library = "yajl",
#endif
};

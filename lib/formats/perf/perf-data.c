#include "lib/formats/perf/perf-data.h"

#include "lib/util/input-limits.h"

const char *
perf_feature_get_fact (uint32_t feature)
{
  static const char *const facts[] = {
    [PERF_FEATURE_HOSTNAME] = FACT_HOSTNAME,    [PERF_FEATURE_RELEASE] = FACT_KERNEL,
    [PERF_FEATURE_VERSION] = FACT_PERF_VERSION, [PERF_FEATURE_ARCH] = FACT_ARCH,
    [PERF_FEATURE_CPU_MODEL] = FACT_CPU_MODEL,
  };

  return feature < G_N_ELEMENTS (facts) ? facts[feature] : NULL;
}

char *
perf_read_text (Cursor *cursor, uint64_t size)
{
  const char *text = (const char *) cursor_bytes (cursor, size);

  return text != NULL ? g_strndup (text, strnlen (text, MIN (size, LIMIT_NAME_BYTES))) : g_strdup ("");
}

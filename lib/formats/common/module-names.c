#include "lib/formats/common/module-names.h"

#include "lib/util/span.h"

FunctionFlags
module_name_classify (const char *path)
{
  const char *slash = strrchr (path, '/');
  const Span name = { slash != NULL ? slash + 1 : path, strchr (path, '\0') };

  if (span_starts_with (name, "[kernel") || span_starts_with (name, "[guest.kernel") ||
      span_starts_with (name, "vmlinux") || span_starts_with (name, "bpf_prog_") ||
      g_str_has_suffix (name.at, ".ko") || strstr (name.at, ".ko.") != NULL)
    return FUNCTION_KERNEL;
  if ((span_starts_with (name, "perf-") && g_str_has_suffix (name.at, ".map")) ||
      span_starts_with (name, "jitted-"))
    return FUNCTION_JIT;
  return 0;
}

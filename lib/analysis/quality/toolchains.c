#include "lib/analysis/quality/toolchains.h"

#include <fnmatch.h>

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define V8_STACKS "V8 keeps frame pointers, except as it enters or leaves a function; no option changes that."

/* If a process has several runtimes, the first listed wins. Python is last, since it often only hosts
 * another. */
static const Runtime runtimes[] = {
  { PATTERNS ("java", "libjvm.so"),
    { "+DumpPerfMapAtExit",
      "Run java, 17 or later, with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit." },
    { "+PreserveFramePointer", "Run java with -XX:+PreserveFramePointer." } },
  { PATTERNS ("node", "nodejs", "libnode.so*"),
    { "--perf-basic-prof", "Run node with --perf-basic-prof." },
    { NULL, V8_STACKS } },
  { PATTERNS ("chrome", "chromium", "chromium-browse*"),
    { "--perf-basic-prof", "Run the browser with --no-sandbox --js-flags=--perf-basic-prof." },
    { NULL, V8_STACKS } },
  { PATTERNS ("dotnet", "libcoreclr.so"),
    { NULL, "Run the program with DOTNET_PerfMapEnabled=1." },
    { NULL, ".NET keeps frame pointers, except in stubs and small methods; no option changes that." } },
  { PATTERNS ("beam.smp"),
    { "-JPperf", "Run erl with +JPperf true." },
    { "-JPperf", "Run erl with +JPperf true." } },
  { PATTERNS ("python", "python2*", "python3*", "libpython*"),
    { NULL, NULL },
    { NULL, "If -X perf generated it, use a Python that was built with frame pointers." } },
};

bool
module_is_generated (const Module *module)
{
  return module != NULL && (module->type == BINARY_ANONYMOUS || fnmatch ("perf-*.map", module->name, 0) == 0);
}

static const Runtime *
find_runtime (const char *name)
{
  for (size_t i = 0; name != NULL && i < G_N_ELEMENTS (runtimes); i++)
    for (const char *const *pattern = runtimes[i].patterns; *pattern != NULL; pattern++)
      if (fnmatch (*pattern, name, 0) == 0)
        return &runtimes[i];
  return NULL;
}

bool
module_tells_generator (const Module *module)
{
  return module_is_generated (module) || find_runtime (module->name) != NULL;
}

Generator *
generators_find (const Recording *recording, const GArray *uses)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const uint32_t n_modules = catalog_get_n_modules (catalog);
  const uint32_t n_processes = recording_get_n_processes (recording);
  g_autofree const Runtime **of_module = g_new (const Runtime *, n_modules);
  g_autofree const Runtime **of_process = g_new0 (const Runtime *, n_processes);
  g_autofree const ModuleUse **last_uses = g_new0 (const ModuleUse *, n_modules);
  Generator *generators = g_new0 (Generator, n_modules);

  for (ModuleId id = 0; id < n_modules; id++)
    of_module[id] = find_runtime (catalog_get_module (catalog, id)->name);
  for (guint i = 0; i < uses->len; i++)
    {
      const ModuleUse *use = &g_array_index (uses, ModuleUse, i);
      const Runtime *runtime = of_module[use->module];

      if (use->process >= n_processes)
        continue;
      last_uses[use->module] = use;
      if (runtime != NULL && (of_process[use->process] == NULL || runtime < of_process[use->process]))
        of_process[use->process] = runtime;
    }
  for (ModuleId id = 0; id < n_modules; id++)
    if (last_uses[id] != NULL && module_is_generated (catalog_get_module (catalog, id)))
      {
        const RecordedProcess process = recording_get_process (recording, last_uses[id]->process);
        const Runtime *runtime = of_process[last_uses[id]->process];

        generators[id] =
            (Generator){ runtime != NULL ? runtime : find_runtime (process.name), process.command_line };
      }
  return generators;
}

Toolchain
toolchain_find (const Catalog *catalog, const Module *module)
{
  const uint32_t n_functions = catalog_get_n_functions (catalog);

  for (FunctionId id = 0; id < n_functions; id++)
    {
      const Function *function = catalog_get_function (catalog, id);

      if (function->module == ID_NONE || catalog_get_module (catalog, function->module) != module)
        continue;
      if (g_str_has_prefix (function->name, "runtime.") || g_str_equal (function->name, "main.main"))
        return TOOLCHAIN_GO;
      if (g_str_has_prefix (function->name, "std::rt::lang_start") ||
          (function->file != NULL && g_str_has_suffix (function->file, ".rs")))
        return TOOLCHAIN_RUST;
    }
  return TOOLCHAIN_OTHER;
}

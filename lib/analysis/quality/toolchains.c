#include "lib/analysis/quality/toolchains.h"

#include <fnmatch.h>

#include "lib/util/memory.h"

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define V8_STACKS "V8 keeps frame pointers, except as it enters or leaves a function; no option changes that."

/* The first that a process has counts. Python comes last, since it often only hosts one of the others. */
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

typedef struct
{
  const Runtime *runtime; /* that the module is a part of */
  bool is_generated;
  ProcessId process; /* one that ran it, if it is generated */
} ModuleUse;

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

static ModuleId
get_module (const Catalog *catalog, FrameId id)
{
  const Frame *frame = catalog_get_frame (catalog, id);

  if (frame->type != FRAME_NAME)
    return frame->module;

  const Naming *naming = catalog_get_naming (catalog, id);

  return naming->n_locations > 0 ? catalog_get_function (catalog, naming->locations[0].function)->module
                                 : ID_NONE;
}

/* Fills the `process` of the uses, and returns the runtime that each process was seen in. */
static const Runtime **
survey_stacks (Recording *recording, uint32_t n_stacks, ModuleUse *uses, uint32_t n_modules)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const BlockArray *nodes = stack_stash_get_nodes (recording_get_stash (recording));
  const uint32_t n_processes = recording_get_n_processes (recording);
  const Runtime **seen = g_new0 (const Runtime *, n_processes);
  g_autofree ProcessId *processes = memory_new_array (n_stacks, sizeof *processes);
  const uint32_t n_frames = catalog_get_n_frames (catalog);
  g_autofree ModuleId *modules = g_new (ModuleId, n_frames);

  /* Stacks visit frames in no order, and this table is small enough for the cache. */
  for (FrameId frame = 0; frame < n_frames; frame++)
    modules[frame] = get_module (catalog, frame);
  for (StackId stack = STACK_ROOT + 1; stack < n_stacks; stack++)
    {
      const StackNode node = *block_array_at (nodes, StackNode, stack);
      const ProcessId process = node.parent == STACK_ROOT
                                    ? (ProcessId) catalog_get_frame (catalog, node.frame)->value
                                    : processes[node.parent];
      const ModuleId module = modules[node.frame];

      processes[stack] = process;
      if (module >= n_modules || process >= n_processes)
        continue;
      if (uses[module].is_generated)
        uses[module].process = process;
      if (uses[module].runtime != NULL && (seen[process] == NULL || uses[module].runtime < seen[process]))
        seen[process] = uses[module].runtime;
    }
  return seen;
}

Generator *
generators_find (Recording *recording, uint32_t n_modules, uint32_t n_stacks)
{
  g_autofree ModuleUse *uses = g_new (ModuleUse, n_modules);
  Generator *generators = g_new0 (Generator, n_modules);

  for (ModuleId id = 0; id < n_modules; id++)
    {
      const Module *module = catalog_get_module (recording_get_catalog (recording), id);

      uses[id] = (ModuleUse){ find_runtime (module->name), module_is_generated (module), ID_NONE };
    }

  g_autofree const Runtime **seen = survey_stacks (recording, n_stacks, uses, n_modules);

  for (ModuleId id = 0; id < n_modules; id++)
    if (uses[id].process != ID_NONE)
      {
        const RecordedProcess process = recording_get_process (recording, uses[id].process);
        const Runtime *runtime = seen[uses[id].process];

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

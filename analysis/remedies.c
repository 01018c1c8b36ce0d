#include "analysis/remedies.h"

#include <string.h>

#include "analysis/debug-package.h"
#include "base/text.h"

#define COPY_LESS "Record with a lower rate (-F), a smaller --stack-size or fewer processes."

enum
{
  LARGEST_COPY_BYTES = 60 << 10, /* a record of the kernel's holds 64 KB, registers and call chain included */
};

/* A runtime is known by the start of the name of a module. */
static const struct
{
  const char *module;
  const char *remedy;
} jit_runtimes[] = {
  { "node", "Run node with --perf-basic-prof." },
  { "libnode.", "Run node with --perf-basic-prof." },
  { "libjvm.",
    "Run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit." },
  { "libcoreclr.", "Run the program with DOTNET_PerfMapEnabled=1." },
  { "chrom", "Run the browser with --no-sandbox --js-flags=--perf-basic-prof." },
  { "beam.", "Run erl with +JPperf true." },
};

static void
explain (Doubt *self, char *cause, const char *remedy)
{
  self->cause = cause;
  self->remedy = g_strdup (remedy);
}

static bool
has_fact (const Recording *recording, const char *key, const char *value)
{
  return g_strcmp0 (recording_find_fact (recording, key), value) == 0;
}

static bool
has_text_engine (const Recording *recording)
{
  return has_fact (recording, FACT_ENGINE, "ftrace") || has_fact (recording, FACT_ENGINE, "sysprof");
}

static bool
is_from_this_machine (const Recording *recording)
{
  return has_fact (recording, FACT_HOSTNAME, g_get_host_name ());
}

void
doubt_explain_loss (Doubt *self, const Recording *recording, const Loss *sum)
{
  static const struct
  {
    const char *one;
    const char *many;
    const char *fate;
    const char *remedy;
  } words[N_LOSS_REASONS] = {
    [LOSS_LOST] = { "record", "records", "that did not fit in the kernel's buffer",
                    "Record with a lower rate (-F) or fewer processes." },
    [LOSS_INCOMPLETE] = { "sample", "samples", "with a part missing",
                          "Record with a lower rate (-F); a few at the start and the end of a trace are "
                          "normal." },
    [LOSS_UNPARSED] = { "line or record that was", "lines or records that were", "not understood",
                        "Check that the input is whole, and that no other output is mixed into it." },
    [LOSS_THROTTLED] = { "pause", "pauses", "in which the kernel throttled sampling",
                         "Record with a lower rate (-F), or raise kernel.perf_event_max_sample_rate." },
    [LOSS_LATE] = { "tick", "ticks",
                    "that the kernel's timer was too late for, as when a virtual machine stalls",
                    "A lower rate (-F) skips fewer; a larger buffer does not." },
    [LOSS_UNACCOUNTED] = { "sample", "samples", "x", "x" },
    [LOSS_OUTLIVED] = { "process", "processes", "x", "x" },
  };
  g_autofree char *count = text_count_of (sum->count, words[sum->reason].one, words[sum->reason].many);
  const bool has_lost_copies =
      sum->reason == LOSS_LOST && recording_find_fact (recording, FACT_STACK_BYTES) != NULL;

  explain (self, g_strconcat (count, " ", words[sum->reason].fate, NULL),
           has_lost_copies ? COPY_LESS : words[sum->reason].remedy);
}

static void
explain_short_copy (Doubt *self, const Recording *recording)
{
  const char *fact = recording_find_fact (recording, FACT_STACK_BYTES);
  const uint64_t size_bytes = fact != NULL ? g_ascii_strtoull (fact, NULL, 10) : 0;
  g_autofree char *size =
      size_bytes > 0 ? g_strdup_printf ("%.3g KB", (double) size_bytes / 1024) : g_strdup ("bytes");

  /* The kernel's copy also ends at a page that is not in memory, as when a stack is being faulted in. */
  char *cause = g_strdup_printf ("stacks deeper than the %s that were copied, or not all in memory", size);

  if (size_bytes >= LARGEST_COPY_BYTES)
    explain (self, cause,
             "The kernel copies no more. Build with -fno-omit-frame-pointer and record with --unwind fp.");
  else if (recording_find_fact (recording, FACT_ENGINE) != NULL)
    explain (self, cause, "For deep ones, record with a larger --stack-size; the kernel copies up to 64 KB.");
  else
    explain (self, cause,
             "Record with a larger copy: perf record --call-graph dwarf,65528, or stashprof-cli record "
             "--stack-size.");
}

void
doubt_explain_cut (Doubt *self, const Recording *recording, StackEnd end)
{
  if (end == STACK_CUT_COPY)
    explain_short_copy (self, recording);
  else if (end == STACK_CUT_BEHIND)
    explain (self, g_strdup ("stacks that were not unwound, to keep up with the samples"), COPY_LESS);
  else if (has_fact (recording, FACT_ENGINE, "ftrace"))
    explain (self, g_strdup ("stacks deeper than the 8 user frames that ftrace keeps"),
             "Record with --engine perf.");
  else if (has_fact (recording, FACT_ENGINE, "perf"))
    explain (self, g_strdup ("stacks deeper than the kernel follows frame pointers"),
             "Record with --unwind dwarf, or raise kernel.perf_event_max_stack.");
  else
    explain (self, g_strdup ("stacks deeper than their recorder kept"),
             "Raise the recorder's limit on frames, or record with stashprof-cli record --engine perf.");
}

void
doubt_explain_dead_end (Doubt *self, const Recording *recording, const Blame *blame)
{
  const Module *module = blame->module;

  if (has_text_engine (recording))
    explain (self,
             g_strdup_printf ("stacks that end in %s, for want of frame pointers",
                              module != NULL ? module->name : "unknown code"),
             "Record with --engine perf, which needs none.");
  else if (module == NULL || module->type == BINARY_KERNEL)
    explain (self, g_strdup ("stacks with no usable user frame"),
             "A few are normal while a process starts or ends; for more, record with --unwind dwarf.");
  else if (module->type == BINARY_ANONYMOUS)
    explain (self, g_strdup ("stacks that end in generated or unmapped code"),
             "Make the JIT keep frame pointers, as java does with -XX:+PreserveFramePointer.");
  else if (blame->quality == NAMES_NONE)
    explain (self, g_strdup_printf ("stacks that end in %s, which was not found", module->name),
             "Unwinding needs the very build that ran: keep it in place, or give its root with --sysroot.");
  else
    explain (self,
             g_strdup_printf ("stacks that end in %s, where no unwind table or frame pointer leads on",
                              module->name),
             "Build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer.");
}

static const char *
find_jit_remedy (const Catalog *catalog)
{
  for (ModuleId module = 0; module < catalog_get_n_modules (catalog); module++)
    for (size_t i = 0; i < G_N_ELEMENTS (jit_runtimes); i++)
      if (g_str_has_prefix (catalog_get_module (catalog, module)->name, jit_runtimes[i].module))
        return jit_runtimes[i].remedy;
  return NULL;
}

static void
explain_anonymous (Doubt *self, const Recording *recording)
{
  const char *remedy = find_jit_remedy (recording_get_catalog (recording));

  if (remedy != NULL)
    explain (self, g_strdup ("code that a JIT generated"), remedy);
  else if (recording_find_fact (recording, FACT_ENGINE) == NULL)
    explain (self, g_strdup ("addresses in no known file"),
             "For a trace, give a copy of the recorded machine's /proc with --proc; a JIT has to write "
             "/tmp/perf-PID.map.");
  else if (has_text_engine (recording))
    explain (self, g_strdup ("addresses in no known file"),
             "Record with --engine perf, which knows short-lived processes and needs no frame pointers.");
  else
    explain (self, g_strdup ("addresses in no known file"),
             "If a JIT generated them, make it write /tmp/perf-PID.map.");
}

static void
explain_stripped (Doubt *self, const Recording *recording, const Module *module)
{
  g_autofree char *package =
      is_from_this_machine (recording) ? debug_package_find (DPKG_LISTS_DIR, module->path) : NULL;

  self->cause = g_strdup_printf ("functions of %s, which is stripped", module->name);
  self->remedy = g_strdup_printf ("Install %s or set DEBUGINFOD_URLS, then open the profile again.",
                                  package != NULL ? package : "its debug symbols");
}

void
doubt_explain_unnamed (Doubt *self, const Recording *recording, const Blame *blame)
{
  const Module *module = blame->module;

  if (module == NULL || !blame->has_offsets)
    explain (self, g_strdup ("frames that came with no name"),
             "Give the tool that wrote the file the program's symbols, and write it again.");
  else if (module->type == BINARY_ANONYMOUS)
    explain_anonymous (self, recording);
  else if (module->type == BINARY_KERNEL)
    explain (self, g_strdup ("kernel addresses with no symbol"),
             is_from_this_machine (recording)
                 ? "Record as root, since others may see only zeros in /proc/kallsyms."
                 : "Give a copy of the recorded machine's /proc/kallsyms with --kallsyms.");
  else if (g_str_equal (module->name, "[vdso]"))
    explain (self, g_strdup ("inner functions of the vDSO, the kernel's code for reading clocks"),
             "Install the kernel's debug symbols; the callers tell which call it was.");
  else if (blame->quality == NAMES_NONE)
    explain (self, g_strdup_printf ("functions of %s, which was not found or is another build", module->name),
             "Give the root of the recorded machine's files with --sysroot, or set DEBUGINFOD_URLS.");
  else if (blame->quality == NAMES_EXPORTED)
    explain_stripped (self, recording, module);
  else
    explain (self, g_strdup_printf ("code of %s that no symbol covered", module->name),
             "Build it with -g and do not strip it; give assembly functions a .type and a .size.");
}

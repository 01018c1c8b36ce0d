/* What lasts for a whole live run, or for one opened file, across all its recordings and segments: the
 * processes, their binaries and the symbols of those. Engines get it in SourceOptions. The programs get it
 * from the collector or the file reader.
 *
 * Which thread may use what:
 *
 *   kernel_symbols                 any thread, at any time, for kernel_symbols_find_functions()
 *   binaries, processes, unwinder  the thread that takes in events. For an engine that means Engine.open
 *                                  and SourceClass.dispatch, and never drain or set_sampling.
 *   symbolizer                     the namer, while events arrive
 *
 * After the stop or the open, one thread at a time may use all of them. Any thread may use a Binary. */
#pragma once

#include <stdatomic.h>

#include "lib/model/catalog.h"
#include "lib/model/process-table.h"
#include "lib/symbols/symbolizer.h"
#include "lib/unwind/unwinder.h"

/* Where the recorded machine's files are. Each may be NULL. */
typedef struct
{
  char *proc_dir;
  char *kallsyms;
  char *sysroot;
} MachineOptions;

typedef struct
{
  KernelSymbols *kernel_symbols; /* of the kernel that runs here, whatever the options say */
  BinaryStore *binaries;
  ProcessTable *processes;
  Unwinder *unwinder; /* replaced when binaries are retired, so keep no pointer to it */
  Symbolizer *symbolizer;
  bool has_sysroot;
  atomic_uint n_references;
} RunState;

/* It copies what it needs of `machine`. `is_live` is false for a file. */
RunState *run_state_new (const MachineOptions *machine, bool is_live);

/* Any thread may call these. Both take NULL. */
RunState *run_state_ref (RunState *self);
void run_state_unref (RunState *self);

/* The binary for a recording's module. NULL for JIT code. Also NULL for a path without a build id, which may
 * hold another build by now, unless the user has given a sysroot. */
Binary *run_state_find_binary (RunState *self, const Module *module);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (RunState, run_state_unref)

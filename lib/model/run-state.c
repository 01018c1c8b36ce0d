#include "lib/model/run-state.h"

#include "lib/symbols/kernel-symbols.h"

RunState *
run_state_new (const MachineOptions *machine, bool is_live)
{
  /* With a copy of /proc, even a live engine's events are about another machine. */
  const bool is_here = is_live && machine->proc_dir == NULL;
  g_autofree char *copied_kallsyms =
      machine->proc_dir != NULL ? g_build_filename (machine->proc_dir, "kallsyms", NULL) : NULL;
  BinarySearch search = { .is_live = is_here, .sysroot = machine->sysroot, .kallsyms = machine->kallsyms };
  RunState *self = g_new0 (RunState, 1);

  if (machine->kallsyms == NULL && copied_kallsyms != NULL &&
      g_file_test (copied_kallsyms, G_FILE_TEST_IS_REGULAR))
    search.kallsyms = copied_kallsyms;
  self->n_references = 1;
  self->kernel_symbols = search.running_kernel = kernel_symbols_new_running ();
  self->binaries = binary_store_new (&search);
  self->processes = process_table_new (self->binaries, is_here ? "/proc" : machine->proc_dir, is_here);
  self->unwinder = unwinder_new ();
  self->symbolizer = symbolizer_new ();
  self->has_sysroot = machine->sysroot != NULL;
  return self;
}

RunState *
run_state_ref (RunState *self)
{
  if (self != NULL)
    self->n_references++;
  return self;
}

void
run_state_unref (RunState *self)
{
  if (self == NULL || --self->n_references > 0)
    return;
  process_table_free (self->processes);
  unwinder_free (self->unwinder);
  symbolizer_free (self->symbolizer);
  binary_store_free (self->binaries);
  kernel_symbols_free (self->kernel_symbols);
  g_free (self);
}

Binary *
run_state_find_binary (RunState *self, const Module *module)
{
  const EventMap map = { .path = module->path, .build_id = module->build_id };

  if (module->type == BINARY_KERNEL)
    return binary_store_get_kernel (self->binaries);
  if (module->type == BINARY_FILE && (module->build_id.size > 0 || self->has_sysroot))
    return binary_store_get_file (self->binaries, &map, PID_UNKNOWN);
  return NULL;
}

#include "lib/capture/perf/script-frames.h"

#include "lib/runtimes/finder.h"

struct ScriptFrames
{
  RunState *run;
  KernelPrograms *programs;
  RuntimeFinder *finder;
  MixedStack *stack;
  atomic_bool needs_haste;
};

ScriptFrames *
script_frames_new (RunState *run, KernelPrograms *programs, EventSink notes)
{
  ScriptFrames *self = g_new0 (ScriptFrames, 1);

  self->run = run;
  self->programs = programs;
  self->finder = runtime_finder_new (notes);
  self->stack = mixed_stack_new ();
  return self;
}

void
script_frames_free (ScriptFrames *self)
{
  if (self == NULL)
    return;
  runtime_finder_free (self->finder);
  mixed_stack_free (self->stack);
  g_free (self);
}

static void
tell_kernel (const ScriptFrames *self, int32_t pid, const Runtime *runtime)
{
  const RuntimeEntry entry = { .process = runtime->process };

  kernel_map_update (kernel_programs_find_map (self->programs, "runtimes"), &pid, &entry, 1);
  kernel_programs_get_state (self->programs)->has_runtimes = true;
}

void
script_frames_add (ScriptFrames *self, const PerfStamp *stamp, EventStack *stack, const KernelRecord *record)
{
  const bool has_user_frames = stack->is_unwound && stack->n_addresses > stack->n_kernel;

  if (stamp->pid <= 0 || stack->n_frames > 0 || stack->is_finished ||
      (stack->user_state != NULL ? stack->user_state->arch != ARCH_X86_64 : !has_user_frames))
    return;

  Event event = event_init (EVENT_SAMPLE);

  event.pid = stamp->pid;
  event.tid = stamp->tid;
  event.time_ns = stamp->time_ns;

  const Thread *thread = process_table_get_thread (self->run->processes, &event, NULL);
  Runtime *runtime = runtime_finder_find (self->finder, thread);

  if (G_LIKELY (runtime == NULL))
    return;

  const bool is_known = record != NULL && record->runtime_type == runtime->process.type;
  const bool is_on_stack = runtime->process.type == RUNTIME_ON_STACK;

  if (record != NULL && !is_known)
    tell_kernel (self, stamp->pid, runtime);
  if (is_on_stack)
    self->needs_haste = true;
  *stack = mixed_stack_build (self->stack, runtime, self->run->unwinder, thread->process, stack,
                              is_known && !is_on_stack ? &record->runtime : NULL);
}

bool
script_frames_need_haste (const ScriptFrames *self)
{
  return self->needs_haste;
}

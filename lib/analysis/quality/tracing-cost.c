#include "lib/analysis/quality/tracing-cost.h"

#include <string.h>

#include "lib/os/own-files.h"
#include "lib/util/memory.h"

/* What a frame says about a sample. */
typedef enum
{
  SIGN_NONE,
  SIGN_HANDLER,       /* it and all that it calls are tracing */
  SIGN_DISPATCHER,    /* its own time is tracing, but it also calls such code as seccomp or malloc() */
  SIGN_INTERRUPTS_ON, /* it turns interrupts on again after a wake-up or a context switch */
  SIGN_OPAQUE,
} Sign;

/* By the start of the name, to which compilers add such ends as ".isra.0". An eBPF program is known by its
 * caller, since seccomp and the network run programs too. */
static const struct
{
  const char *prefix;
  Sign sign;
} kernel_functions[] = {
  { "__traceiter_", SIGN_HANDLER },
  { "__bpf_trace_", SIGN_HANDLER },
  { "bpf_trace_run", SIGN_HANDLER },
  { "perf_trace_", SIGN_HANDLER },
  { "perf_tp_event", SIGN_HANDLER },
  { "perf_syscall_e", SIGN_HANDLER },
  { "trace_event_raw_event_", SIGN_HANDLER },
  { "trace_syscall_e", SIGN_HANDLER },
  { "syscall_trace_enter", SIGN_DISPATCHER },
  { "syscall_exit_work", SIGN_DISPATCHER },
  { "finish_task_switch", SIGN_INTERRUPTS_ON },
  { "try_to_wake_up", SIGN_INTERRUPTS_ON },
  { "_raw_spin_unlock_irq", SIGN_INTERRUPTS_ON },
};

typedef struct
{
  bool has_tracepoints;
  bool has_heap;
  bool has_scheduler;
  bool has_timer; /* a hardware counter interrupts even while interrupts are off */
} Traced;

static Traced
find_traced (const Recording *recording)
{
  const char *fact = recording_find_fact (recording, FACT_EVENT);
  g_auto (GStrv) events = g_strsplit_set (fact != NULL ? fact : "", ", ", -1);
  Traced traced = { .has_heap = recording_find_kind (recording, "alloc") != ID_NONE };

  for (char **event = events; *event != NULL; event++)
    {
      traced.has_scheduler |= g_str_equal (*event, kind_wait.name) || g_str_has_prefix (*event, "sched:");
      traced.has_tracepoints |= traced.has_scheduler || g_str_equal (*event, kind_io.name) ||
                                g_str_equal (*event, "kmem") || strchr (*event, ':') != NULL;
      traced.has_timer |= g_str_has_suffix (*event, "-clock");
    }
  return traced;
}

static Sign
read_sign (const Catalog *catalog, FrameId frame)
{
  const Function *function = catalog_get_outer_function (catalog, frame);

  if (function == NULL)
    return SIGN_NONE;
  if (g_strcmp0 (catalog_get_module_name (catalog, function), PRELOAD_LIBRARY_NAME) == 0)
    return SIGN_DISPATCHER;
  if (!(function->flags & FUNCTION_KERNEL))
    return g_str_equal (function->name, UNSAMPLED_KERNEL) ? SIGN_OPAQUE : SIGN_NONE;
  if (function->flags & FUNCTION_UNNAMED)
    return SIGN_OPAQUE;
  for (size_t i = 0; i < G_N_ELEMENTS (kernel_functions); i++)
    if (g_str_has_prefix (function->name, kernel_functions[i].prefix))
      return kernel_functions[i].sign;
  return SIGN_NONE;
}

bool
tracing_cost_weigh (const Profile *profile, double weights[N_TRACING_PARTS])
{
  Recording *recording = profile_get_recording (profile);
  const Traced traced = find_traced (recording);

  if (!(traced.has_tracepoints || traced.has_heap) ||
      !g_str_equal (profile_get_kind (profile)->name, kind_cpu.name))
    return false;

  const Catalog *catalog = profile_get_catalog (profile);
  const BlockArray *nodes = stack_stash_get_nodes (recording_get_stash (recording));
  const uint32_t n_frames = catalog_get_n_frames (catalog);
  uint32_t n_stacks;
  const uint64_t *own = profile_get_stack_weights (profile, &n_stacks);
  g_autofree uint8_t *frame_signs = memory_new_array (n_frames, sizeof *frame_signs);
  g_autofree uint8_t *stack_signs = memory_new_array (n_stacks, sizeof *stack_signs);
  double sums[SIGN_OPAQUE + 1] = { 0 };

  for (FrameId frame = 0; frame < n_frames; frame++)
    frame_signs[frame] = (uint8_t) read_sign (catalog, frame);
  stack_signs[STACK_ROOT] = SIGN_NONE;
  for (StackId stack = STACK_ROOT + 1; stack < n_stacks; stack++)
    {
      const StackNode *node = block_array_at (nodes, StackNode, stack);

      stack_signs[stack] =
          stack_signs[node->parent] == SIGN_HANDLER ? SIGN_HANDLER : frame_signs[node->frame];
      sums[stack_signs[stack]] += (double) own[stack];
    }
  weights[TRACING_SEEN] = sums[SIGN_HANDLER] + sums[SIGN_DISPATCHER];
  weights[TRACING_SCHEDULER] = traced.has_scheduler && traced.has_timer ? sums[SIGN_INTERRUPTS_ON] : 0;
  weights[TRACING_UNSEEN] = traced.has_tracepoints ? sums[SIGN_OPAQUE] : 0;
  return true;
}

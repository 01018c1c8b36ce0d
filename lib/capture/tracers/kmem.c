/* `kmem`: the kernel's allocations with kmalloc, and their frees. */
#include "lib/capture/tracers/tracer.h"
#include "lib/symbols/kernel-symbols.h"

typedef enum
{
  ROLE_ALLOCATION,
  ROLE_NODE_ALLOCATION,
  ROLE_FREE,
  N_ROLES,
} Role;

/* A request for no bytes gives this address, and a failed one 0. */
#define ZERO_SIZE_ADDRESS 16

typedef struct
{
  Tracer tracer;
  PerfField addresses[N_ROLES];
  PerfField sizes[N_ROLES];
  KernelSymbols *kernel_symbols; /* until it has been searched, at the first allocation */
  KernelRanges perf_functions;
} Kmem;

/* Whether perf itself made the allocation, to report a mapping or to follow a new thread. Those would
 * outweigh most programs' own. */
static bool
serves_profiler (Kmem *self, const EventStack *stack)
{
  static const char *const prefixes[] = { "perf_event_mmap", "perf_event_init_task", NULL };

  if (self->kernel_symbols != NULL)
    self->perf_functions = kernel_symbols_find_functions (g_steal_pointer (&self->kernel_symbols), prefixes);
  for (uint32_t i = 0; i < stack->n_kernel; i++)
    if (kernel_ranges_contain (&self->perf_functions, stack->addresses[i] - 1))
      return true;
  return false;
}

static void
kmem_take (Tracer *tracer, const Hit *hit)
{
  Kmem *self = (Kmem *) tracer;
  Event event = tracer_init_event (hit->role == ROLE_FREE ? EVENT_FREE : EVENT_ALLOCATION, hit);

  event.memory.address = (uint64_t) tracepoint_read_number (&self->addresses[hit->role], hit->raw);
  event.memory.size =
      hit->role != ROLE_FREE ? (uint64_t) tracepoint_read_number (&self->sizes[hit->role], hit->raw) : 0;
  event.memory.is_kernel = true;
  event.memory.stack = hit->stack;
  if (hit->role == ROLE_FREE || !serves_profiler (self, &hit->stack))
    event_emit (&tracer->sink, &event);
}

static void
kmem_free (Tracer *tracer)
{
  g_free (tracer);
}

static bool
add_probe (
    Kmem *self, const TracerSetup *setup, const TracingDir *dir, const char *name, Role role, GError **error)
{
  g_autoptr (Tracepoint) tracepoint = tracepoint_load (dir, name, error);
  const PerfProbe probe = { .filter = "ptr > " G_STRINGIFY (ZERO_SIZE_ADDRESS),
                            .lane = PERF_LANE_EVENTS,
                            .flags = role != ROLE_FREE ? PERF_PROBE_USER_STACK | PERF_PROBE_KERNEL_STACK
                                                       : PERF_PROBE_KEEPS_OURS,
                            .role = role };

  return tracepoint != NULL && tracepoint_get_field (tracepoint, "ptr", &self->addresses[role], error) &&
         (role == ROLE_FREE || tracepoint_get_field (tracepoint, "bytes_alloc", &self->sizes[role], error)) &&
         tracer_add_probe (setup, tracepoint, probe, error);
}

Tracer *
kmem_tracer_new (const TracerSetup *setup, GError **error)
{
  static const TracerClass class = { .take = kmem_take, .free = kmem_free };
  g_autoptr (TracingDir) dir = tracepoints_open (setup->options->tracing_dir, setup->name, error);
  g_autofree Kmem *self = g_new0 (Kmem, 1);

  self->tracer = (Tracer){ &class, NULL, setup->sink };
  self->kernel_symbols = setup->options->run->kernel_symbols;
  if (dir == NULL || !add_probe (self, setup, dir, "kmem:kmalloc", ROLE_ALLOCATION, error) ||
      !add_probe (self, setup, dir, "kmem:kfree", ROLE_FREE, error))
    return NULL;

  /* Linux 6.1 merged kmalloc_node into kmalloc. */
  if (tracing_dir_has (dir, "events/kmem/kmalloc_node") &&
      !add_probe (self, setup, dir, "kmem:kmalloc_node", ROLE_NODE_ALLOCATION, error))
    return NULL;
  return &g_steal_pointer (&self)->tracer;
}

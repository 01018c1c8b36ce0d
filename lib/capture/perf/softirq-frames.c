#include "lib/capture/perf/softirq-frames.h"

/* Linux 6.9 moved the loop from the first function to the second. */
KernelRanges
softirq_frames_find (KernelSymbols *kernel_symbols)
{
  return kernel_symbols_find_functions (kernel_symbols,
                                        (const char *const[]){ "__do_softirq", "handle_softirqs", NULL });
}

bool
softirq_frames_cut (const KernelRanges *functions, EventStack *stack)
{
  for (uint32_t i = 0; i < stack->n_kernel; i++)
    if (kernel_ranges_contain (functions, stack->addresses[i]))
      {
        *stack = (EventStack){ .addresses = stack->addresses, .n_addresses = i + 1, .n_kernel = i + 1 };
        return true;
      }
  return false;
}

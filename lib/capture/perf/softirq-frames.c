#include "lib/capture/perf/softirq-frames.h"

#include <stdio.h>

#include "lib/symbols/kallsyms-line.h"

/* Linux 6.9 moved the loop from the first to the second. */
static bool
runs_softirqs (Cursor name)
{
  g_autofree char *text = g_strndup ((const char *) name.at, cursor_remaining (&name));

  text[strcspn (text, ".")] = '\0';
  return g_str_equal (text, "__do_softirq") || g_str_equal (text, "handle_softirqs");
}

/* The kernel's own symbols are in order, so each ends where the next one starts. */
SoftirqFrames
softirq_frames_find (void)
{
  SoftirqFrames found = { 0 };
  FILE *symbols = fopen ("/proc/kallsyms", "re");
  uint64_t start = 0;
  char line[1024];

  if (symbols == NULL)
    return found;
  while (found.n_functions < MAX_SOFTIRQ_FUNCTIONS && fgets (line, sizeof line, symbols) != NULL)
    {
      KallsymsLine symbol;

      if (!kallsyms_line_parse (line, strcspn (line, "\n"), &symbol))
        continue;
      if (start != 0 && symbol.start > start)
        {
          found.starts[found.n_functions] = start;
          found.ends[found.n_functions++] = symbol.start;
          start = 0;
        }
      if (runs_softirqs (symbol.name))
        start = symbol.start;
    }
  fclose (symbols);
  return found;
}

bool
softirq_frames_cut (const SoftirqFrames *self, EventStack *stack)
{
  for (uint32_t i = 0; i < stack->n_kernel; i++)
    for (uint32_t k = 0; k < self->n_functions; k++)
      if (stack->addresses[i] >= self->starts[k] && stack->addresses[i] < self->ends[k])
        {
          *stack = (EventStack){ .addresses = stack->addresses, .n_addresses = i + 1, .n_kernel = i + 1 };
          return true;
        }
  return false;
}

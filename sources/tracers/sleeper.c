#include "sources/tracers/sleeper.h"

#include <sys/uio.h>

#include "base/thread.h"
#include "sources/tracers/held-stack.h"

static char *
read_task_file (int32_t pid, int32_t tid, const char *name)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task/%d/%s", pid, tid, name);
  char *text = NULL;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : NULL;
}

/* The line ends with the stack pointer and the program counter, unless it is "running". The kernel gives no
 * frame pointer, so the stack ends at the first function that needs one and that has not had it saved. */
static EventStack *
read_stack (int32_t pid, int32_t tid, uint32_t stack_bytes)
{
  g_autofree char *line = read_task_file (pid, tid, "syscall");
  g_auto (GStrv) words = g_strsplit (line != NULL ? line : "", " ", -1);
  const guint n_words = g_strv_length (words);

  if (n_words < 3)
    return NULL;

  const uint64_t registers[] = { g_ascii_strtoull (words[n_words - 2], NULL, 16),
                                 g_ascii_strtoull (words[n_words - 1], NULL, 16) };
  g_autofree uint8_t *bytes = g_malloc (stack_bytes);
  const struct iovec local = { bytes, stack_bytes };
  const struct iovec remote = { (void *) (uintptr_t) registers[0], stack_bytes }; /* NOLINT: its address */
  const ssize_t size = stack_bytes > 0 ? process_vm_readv (tid, &local, 1, &remote, 1, 0) : 0;
  const UserState state = {
    .arch = ARCH_X86_64,
    .register_mask = 1U << PERF_X86_SP | 1U << PERF_X86_IP,
    .registers = registers,
    .stack = bytes,
    .stack_size = (size_t) size,
    .asked_size = stack_bytes,
  };

  if (registers[1] == 0)
    return NULL;
  return held_stack_new (&(EventStack){ .addresses = &registers[1],
                                        .n_addresses = 1,
                                        .user_state = size > 0 ? &state : NULL,
                                        .end = size > 0 ? STACK_WHOLE : STACK_CUT_BROKEN });
}

static WaitState
state_of_letter (char letter)
{
  if (letter == 'R')
    return STATE_PREEMPTED;
  if (letter == 'D')
    return STATE_BLOCKED;
  return letter == 'T' || letter == 't' ? STATE_STOPPED : STATE_SLEEPING;
}

Sleeper
sleeper_look (int32_t pid, int32_t tid, uint32_t stack_bytes)
{
  g_autofree char *status = read_task_file (pid, tid, "stat");
  const char *name_end = status != NULL ? strrchr (status, ')') : NULL;
  const char *letter = name_end != NULL && name_end[1] == ' ' ? name_end + 2 : "X";
  Sleeper sleeper = { .is_gone = *letter == 'X' || *letter == 'Z', .state = state_of_letter (*letter) };

  if (!sleeper.is_gone && sleeper.state != STATE_PREEMPTED)
    sleeper.stack = read_stack (pid, tid, stack_bytes);
  sleeper.seen_ns = clock_now_ns ();
  return sleeper;
}

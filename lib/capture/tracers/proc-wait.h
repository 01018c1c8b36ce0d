/* Reads a waiting thread's state and stack from /proc, for a wait that has no stack. Any thread may call
 * it. */
#pragma once

#include "lib/capture/tracers/wait-tally.h"

typedef struct
{
  int64_t from_ns; /* all this holds if the thread did not run from then until `seen_ns` */
  int64_t seen_ns;
  bool is_gone;
  WaitState state;   /* STATE_PREEMPTED also if it runs */
  EventStack *stack; /* from held_stack_new(), or NULL */
} ProcWait;

/* Copies up to `stack_bytes` of its stack, which may be 0. The caller frees the stack. */
ProcWait proc_wait_read (int32_t pid, int32_t tid, uint32_t stack_bytes);

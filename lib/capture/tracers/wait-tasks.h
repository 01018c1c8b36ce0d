/* The state, ids and name of each thread whose waits are recorded. Use it from one thread. */
#pragma once

#include "lib/capture/tracers/proc-wait.h"
#include "lib/os/proc-dir.h"

typedef enum
{
  PHASE_RUNNING,
  PHASE_LEAVING,
  PHASE_WAITING,
  PHASE_PRESUMED, /* no switch-out was seen: a switch-in or /proc confirms the wait */
  PHASE_DYING,
} WaitPhase;

typedef struct
{
  WaitTally tally;
  int32_t global_tid; /* tracepoints' fields ignore pid namespaces */
  char name[16];
  WaitPhase phase;
  int64_t since_ns;  /* in this phase */
  WaitSpan span;     /* the part of the wait not yet emitted */
  EventStack *stack; /* held, or NULL */
  bool began_unseen;
  int64_t woken_ns; /* or 0 */
  int32_t waker_pid;
  EventStack *waker_stack;  /* held, or NULL */
  int64_t exec_ns;          /* when it last started a program, or 0 */
  ProcWait proc_wait;       /* read from /proc and not yet applied; `seen_ns` is 0 for none */
  EventStack *script_stack; /* held: `stack` with an interpreter's frames, not yet applied; or NULL */
  int64_t script_read_ns;   /* when those had been read, or were found lacking; or 0 */
  bool was_looked_up;
  int64_t looked_ns;
  int64_t sampled_until_ns; /* poll /proc until then: it had a sleep too short to look up */
} WaitTask;

typedef struct
{
  GHashTable *by_tid;
  GHashTable *by_global;   /* from a global tid to ours, in a pid namespace */
  GHashTable *waker_names; /* the names of wakers that are not recorded, by tid */
  int64_t waker_names_ns;  /* when `waker_names` was last emptied */
  ProcDir *proc;           /* NULL if /proc is of another pid namespace */
  bool is_in_namespace;
} WaitTasks;

/* Starts a phase, and drops what was known of the last one. */
void wait_task_enter (WaitTask *task, WaitPhase phase, int64_t time_ns);

/* Takes `stack`, which is held or NULL. With `waker_pid` unknown, the stack is put under the waker's name. */
void
wait_task_wake (WaitTask *task, int64_t time_ns, const Party *waker, int32_t waker_pid, EventStack *stack);

/* Whether to read `proc_wait` now. A thread with short sleeps is read every `sample_ns`. */
bool wait_task_needs_lookup (const WaitTask *task, int64_t now_ns, int64_t sample_ns);

/* Uses `proc_wait` and `script_stack`, once the records have caught up with the time at which each was read.
 */
void wait_task_apply_lookup (WaitTask *task, int64_t now_ns);

void wait_tasks_init (WaitTasks *self);
void wait_tasks_clear (WaitTasks *self);

/* For a thread that is not known, the first gives NULL and the second adds it. */
WaitTask *wait_tasks_find (const WaitTasks *self, int32_t tid);
WaitTask *wait_tasks_get (WaitTasks *self, int32_t pid, int32_t tid);

void wait_tasks_set_global_tid (WaitTasks *self, WaitTask *task, int32_t global_tid);

/* The tid in our pid namespace; -1 for a thread that is outside it, or has not switched yet. */
int32_t wait_tasks_localize (const WaitTasks *self, int64_t global_tid);

/* The name of any thread; "" if unknown. Names from /proc are cached for a second: see
 * wait_tasks_expire(). */
const char *wait_tasks_find_name (WaitTasks *self, int32_t pid, int32_t tid);
void wait_tasks_expire (WaitTasks *self, int64_t now_ns);

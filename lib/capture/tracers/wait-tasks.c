#include "lib/capture/tracers/wait-tasks.h"

#include "lib/os/proc-text.h"

enum
{
  LOOK_AFTER_NS = 5000000,  /* a longer wait that has no stack is looked up in /proc */
  EARLY_WAKING_NS = 100000, /* a thread may be woken while it is still leaving its CPU */
};

void
wait_task_enter (WaitTask *task, WaitPhase phase, int64_t time_ns)
{
  g_clear_pointer (&task->stack, g_free);
  g_clear_pointer (&task->script_stack, g_free);
  task->script_read_ns = 0;

  /* Records lag behind reads of /proc. A read that began after `time_ns` is about a later phase. */
  if (task->proc_wait.from_ns <= time_ns)
    {
      g_free (task->proc_wait.stack);
      task->proc_wait = (ProcWait){ 0 };
    }
  task->was_looked_up = false;
  task->began_unseen = phase == PHASE_PRESUMED;
  task->phase = phase;
  task->since_ns = time_ns;
  task->span =
      (WaitSpan){ .start_ns = time_ns, .cpu = CPU_UNKNOWN, .next = PARTY_UNKNOWN, .waker = task->span.waker };
  if (task->woken_ns < time_ns - EARLY_WAKING_NS || phase == PHASE_RUNNING)
    wait_task_wake (task, 0, &PARTY_UNKNOWN, PID_UNKNOWN, NULL);
}

void
wait_task_wake (WaitTask *task, int64_t time_ns, const Party *waker, int32_t waker_pid, EventStack *stack)
{
  g_free (task->waker_stack);
  task->woken_ns = time_ns;
  task->span.waker = *waker;
  task->waker_pid = waker_pid;
  task->waker_stack = stack;
}

static void
task_free (gpointer data)
{
  wait_task_enter (data, PHASE_DYING, INT64_MAX);
  g_free (data);
}

WaitTask *
wait_tasks_find (const WaitTasks *self, int32_t tid)
{
  return g_hash_table_lookup (self->by_tid, GINT_TO_POINTER (tid));
}

WaitTask *
wait_tasks_get (WaitTasks *self, int32_t pid, int32_t tid)
{
  WaitTask *task = wait_tasks_find (self, tid);

  if (G_UNLIKELY (task == NULL))
    {
      task = g_new0 (WaitTask, 1);
      task->tally.tid = tid;
      g_hash_table_insert (self->by_tid, GINT_TO_POINTER (tid), task);
    }
  task->tally.pid = pid;
  return task;
}

int32_t
wait_tasks_localize (const WaitTasks *self, int64_t global_tid)
{
  gpointer tid;

  if (!self->is_in_namespace || global_tid == 0)
    return (int32_t) global_tid;
  if (!g_hash_table_lookup_extended (self->by_global, GINT_TO_POINTER (global_tid), NULL, &tid))
    return -1;
  return GPOINTER_TO_INT (tid);
}

const char *
wait_tasks_find_name (WaitTasks *self, int32_t pid, int32_t tid)
{
  const WaitTask *task = wait_tasks_find (self, tid);
  g_auto (TaskStatus) status = { 0 };

  if (task != NULL && task->name[0] != '\0')
    return task->name;
  if (!g_hash_table_contains (self->waker_names, GINT_TO_POINTER (tid)))
    {
      if (self->proc != NULL)
        proc_dir_read_status (self->proc, pid, tid, &status);
      g_hash_table_insert (self->waker_names, GINT_TO_POINTER (tid),
                           g_strdup (status.name != NULL ? status.name : ""));
    }
  return g_hash_table_lookup (self->waker_names, GINT_TO_POINTER (tid));
}

void
wait_task_apply_lookup (WaitTask *task, int64_t now_ns)
{
  const ProcWait proc_wait = task->proc_wait;

  if (task->script_stack != NULL && task->script_read_ns <= now_ns)
    {
      g_free (task->stack);
      task->stack = g_steal_pointer (&task->script_stack);
    }
  if (proc_wait.seen_ns == 0 || proc_wait.seen_ns > now_ns)
    return;
  task->proc_wait = (ProcWait){ 0 };
  if (proc_wait.is_gone)
    wait_task_enter (task, PHASE_DYING, now_ns);
  else if (task->stack != NULL || task->span.state == STATE_PREEMPTED ||
           (task->phase != PHASE_WAITING && task->phase != PHASE_PRESUMED))
    g_free (proc_wait.stack);
  else if (proc_wait.state != STATE_PREEMPTED)
    {
      task->phase = PHASE_WAITING;
      task->span.state = proc_wait.state;
      task->stack = proc_wait.stack;
    }
}

bool
wait_task_needs_lookup (const WaitTask *task, int64_t now_ns, int64_t sample_ns)
{
  if (task->proc_wait.seen_ns != 0 || task->phase == PHASE_DYING)
    return false;
  if (!task->was_looked_up && now_ns < task->sampled_until_ns && now_ns - task->looked_ns >= sample_ns)
    return true;
  if (task->was_looked_up || task->stack != NULL || now_ns < task->since_ns)
    return false;
  return task->phase == PHASE_PRESUMED ||
         (task->phase == PHASE_WAITING && task->span.state != STATE_PREEMPTED &&
          now_ns - task->since_ns > LOOK_AFTER_NS);
}

void
wait_tasks_set_global_tid (WaitTasks *self, WaitTask *task, int32_t global_tid)
{
  task->global_tid = global_tid;
  self->is_in_namespace |= global_tid != task->tally.tid;
  if (self->is_in_namespace)
    g_hash_table_insert (self->by_global, GINT_TO_POINTER (global_tid), GINT_TO_POINTER (task->tally.tid));
}

void
wait_tasks_expire (WaitTasks *self, int64_t now_ns)
{
  if (now_ns - self->waker_names_ns <= NS_PER_SECOND)
    return;
  g_hash_table_remove_all (self->waker_names);
  self->waker_names_ns = now_ns;
}

void
wait_tasks_init (WaitTasks *self)
{
  *self = (WaitTasks){
    .by_tid = g_hash_table_new_full (NULL, NULL, NULL, task_free),
    .by_global = g_hash_table_new (NULL, NULL),
    .waker_names = g_hash_table_new_full (NULL, NULL, NULL, g_free),
    .proc = proc_has_our_pids () ? proc_dir_new ("/proc") : NULL,
  };
}

void
wait_tasks_clear (WaitTasks *self)
{
  g_hash_table_unref (self->by_tid);
  g_hash_table_unref (self->by_global);
  g_hash_table_unref (self->waker_names);
  proc_dir_free (self->proc);
}

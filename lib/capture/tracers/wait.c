/* `wait`: the time from each switch off a CPU to the thread's next switch onto one. */
#include "lib/capture/tracers/wait.h"

#include "lib/capture/target.h"
#include "lib/capture/tracers/held-stack.h"
#include "lib/os/thread.h"

enum
{
  PART_NS = 500000000,         /* a longer wait is emitted in parts, */
  PART_NS_PER_WAIT = 2000000,  /* which get longer when many threads wait */
  STACKLESS_SHORT_NS = 100000, /* a shorter wait that has no stack is summed */
  MAX_LOOKS_PER_TICK = 256,
  SAMPLE_NS = 1000000,   /* between two reads of /proc for short sleeps, over all threads */
  DYING_NS = 1000000000, /* a thread may switch a few times after its exit */
};

/* The bits of sched_switch's prev_state. */
enum
{
  TASK_UNINTERRUPTIBLE = 0x02,
  TASK_STOPPED_OR_TRACED = 0x0c,
  TASK_DEAD_OR_ZOMBIE = 0x30,
  TASK_ANY_STATE = 0xff,
};

/* Samples */

static EventStack
get_stack (const Waits *self, const WaitTask *task)
{
  static const EventFrame unseen = { .name = "[already waiting]" };
  static const EventFrame refused = { .name = "[unknown stack]" };

  if (task->stack != NULL)
    return *task->stack;
  if (self->sees_stacks && !task->began_unseen)
    return (EventStack){ .end = STACK_CUT_BEHIND };
  return (EventStack){ .frames = task->began_unseen ? &unseen : &refused, .n_frames = 1 };
}

EventStack
stack_without_user_frames (const EventStack *stack)
{
  const bool has_user_frames = stack->n_addresses > stack->n_kernel || stack->user_state != NULL;

  return (EventStack){ stack->addresses, stack->n_kernel, stack->n_kernel,
                       .end = has_user_frames ? STACK_CUT_UNREAD : stack->end };
}

/* The waker's user addresses mean nothing once its process has started another program. */
static Event
describe_waker (const Waits *self, const WaitTask *task)
{
  const WaitTask *leader = wait_tasks_find (&self->tasks, task->waker_pid);
  Event event = event_init (EVENT_SAMPLE);
  EventStack *stack = &event.sample.stack;

  event.time_ns = task->woken_ns;
  *stack = *task->waker_stack;
  if (task->waker_pid == PID_UNKNOWN)
    {
      event.sample.comm = task->span.waker.name;
      return event;
    }
  event.pid = task->waker_pid;
  event.tid = task->span.waker.tid;
  if (leader != NULL && leader->exec_ns > task->woken_ns)
    *stack = stack_without_user_frames (stack);
  return event;
}

typedef enum
{
  END_PART,
  END_CUT, /* by a pause or a loss */
  END_ARRIVAL,
} End;

/* Emits the part of the wait that has not been emitted yet. */
static void
emit_wait (Waits *self, WaitTask *task, int64_t end_ns, End end)
{
  WaitSpan span = task->span;
  const bool is_woken = task->woken_ns >= task->since_ns || (task->woken_ns > 0 && end == END_ARRIVAL);
  const bool has_waker = is_woken && span.state != STATE_PREEMPTED;

  span.start_ns = MAX (span.start_ns, self->on_ns);
  span.duration_ns = end_ns - span.start_ns;
  if (!self->is_on || span.duration_ns <= 0)
    return;
  span.count = end != END_PART;
  if (span.state == STATE_PREEMPTED)
    span.runnable_ns = span.duration_ns;
  else if (is_woken)
    span.runnable_ns = CLAMP (end_ns - task->woken_ns, 0, span.duration_ns);
  else
    span.runnable_ns = self->sees_wakers && end != END_ARRIVAL ? 0 : -1;
  if (!has_waker)
    span.waker = PARTY_UNKNOWN;
  task->span.start_ns = end_ns;

  const bool is_whole = end == END_ARRIVAL && span.start_ns == task->since_ns;

  if (is_whole &&
      span.duration_ns < MAX (self->min_duration_ns, task->stack == NULL ? STACKLESS_SHORT_NS : 0))
    {
      wait_tally_add (&task->tally, &span, &self->tracer);
      return;
    }

  const EventStack stack = get_stack (self, task);
  const bool has_waker_stack = has_waker && task->waker_stack != NULL;
  const Event waker = has_waker_stack ? describe_waker (self, task) : (Event){ 0 };

  wait_tally_emit (&task->tally, &span, &stack, has_waker_stack ? &waker : NULL, &self->tracer);
  if (is_whole && !self->sees_stacks && task->stack == NULL && span.state != STATE_PREEMPTED)
    task->sampled_until_ns = span.start_ns + NS_PER_SECOND;
}

/* Records */

WaitTask *
waits_admit (Waits *self, int32_t pid, int32_t tid, int64_t time_ns)
{
  if (tid <= 0 || pid <= 0)
    return NULL;

  WaitTask *task = wait_tasks_get (&self->tasks, pid, tid);

  if (task->phase == PHASE_DYING || time_ns < task->since_ns)
    return NULL;
  if (time_ns > self->gap_end_ns)
    return task;
  wait_task_enter (task, PHASE_PRESUMED, self->gap_end_ns);
  return NULL;
}

void
waits_leave (Waits *self, WaitTask *task, int64_t time_ns, EventStack *stack)
{
  if (task->phase == PHASE_WAITING && self->is_on)
    tracer_emit_incomplete (&self->tracer, time_ns);
  wait_task_enter (task, PHASE_LEAVING, time_ns);
  task->stack = stack;
}

void
wait_task_set_state (WaitTask *task, uint32_t kernel_state)
{
  if (kernel_state & TASK_DEAD_OR_ZOMBIE)
    wait_task_enter (task, PHASE_DYING, task->since_ns);
  else if (kernel_state & TASK_UNINTERRUPTIBLE)
    task->span.state = STATE_BLOCKED;
  else if (kernel_state & TASK_STOPPED_OR_TRACED)
    task->span.state = STATE_STOPPED;
  else if (!(kernel_state & TASK_ANY_STATE))
    task->span.state = STATE_PREEMPTED;
}

void
waits_switch_out (Waits *self, WaitTask *task, const PerfStamp *stamp)
{
  if (task->phase != PHASE_LEAVING)
    waits_leave (self, task, stamp->time_ns, NULL);
  task->phase = PHASE_WAITING;
  task->began_unseen = !self->is_on;
  task->span.start_ns = task->since_ns = stamp->time_ns;
  task->span.cpu = stamp->cpu;
}

void
waits_switch_in (Waits *self, WaitTask *task, int64_t time_ns)
{
  wait_task_apply_lookup (task, time_ns);
  if (task->phase == PHASE_WAITING || task->phase == PHASE_PRESUMED)
    emit_wait (self, task, time_ns, END_ARRIVAL);
  wait_task_enter (task, PHASE_RUNNING, time_ns);
}

/* A new thread waits for a CPU. That is only presumed, since it may start outside a recorded cgroup. */
static void
take_fork (const Waits *self, WaitTask *task, const WaitTask *parent, const Event *event)
{
  static const EventFrame frame = { .name = "[starting]" };

  if (parent != task)
    g_strlcpy (task->name, parent != NULL ? parent->name : "", sizeof task->name);
  wait_task_enter (task, PHASE_PRESUMED, MAX (event->time_ns, self->gap_end_ns));
  if (event->time_ns <= self->gap_end_ns)
    return;
  task->stack = held_stack_new (&(EventStack){ .frames = &frame, .n_frames = 1 });

  Party waker = { .tid = event->fork.parent_tid > 0 ? event->fork.parent_tid : -1 };

  g_strlcpy (waker.name, task->name, sizeof waker.name);
  wait_task_wake (task, event->time_ns, &waker, event->fork.parent_pid, NULL);
}

void
waits_observe (Tracer *tracer, const Event *event)
{
  Waits *self = (Waits *) tracer;
  WaitTask *task = wait_tasks_get (&self->tasks, event->pid, event->tid);

  wait_tally_flush (&task->tally, INT64_MAX, tracer);
  if (event->type == EVENT_FORK)
    take_fork (self, task, wait_tasks_find (&self->tasks, event->fork.parent_tid), event);
  else if (event->type != EVENT_RENAME)
    wait_task_enter (task, event->type == EVENT_EXIT ? PHASE_DYING : PHASE_RUNNING, event->time_ns);
  if (event->type == EVENT_EXEC)
    task->exec_ns = event->time_ns;
  if (event->type == EVENT_EXEC || event->type == EVENT_RENAME)
    g_strlcpy (task->name, event->task.name, sizeof task->name);
}

/* Time */

static void
presume_attached (Waits *self, int64_t time_ns)
{
  for (guint i = 0; i < self->attached_pids->len; i++)
    {
      const int32_t pid = g_array_index (self->attached_pids, int32_t, i);
      g_autoptr (GArray) tids = perf_target_list_threads (pid);

      for (guint j = 0; j < tids->len; j++)
        if (wait_tasks_find (&self->tasks, g_array_index (tids, int, j)) == NULL)
          wait_task_enter (wait_tasks_get (&self->tasks, pid, g_array_index (tids, int, j)), PHASE_PRESUMED,
                           time_ns);
    }
}

void
waits_notify (Tracer *tracer, const PerfNotice *notice)
{
  Waits *self = (Waits *) tracer;
  GHashTableIter tasks;
  gpointer value;

  if (notice->type == PERF_NOTICE_ON)
    {
      if (self->on_ns == 0)
        presume_attached (self, notice->time_ns);
      self->is_on = true;
      self->on_ns = notice->time_ns;
      return;
    }

  self->gap_end_ns = MAX (self->gap_end_ns, notice->until_ns);
  for (g_hash_table_iter_init (&tasks, self->tasks.by_tid); g_hash_table_iter_next (&tasks, NULL, &value);)
    {
      WaitTask *task = value;

      wait_task_apply_lookup (task, notice->time_ns);
      if (task->phase == PHASE_WAITING)
        emit_wait (self, task, notice->time_ns, END_CUT);
      wait_tally_flush (&task->tally, INT64_MAX, tracer);
      if (notice->type == PERF_NOTICE_GAP && task->phase != PHASE_DYING)
        wait_task_enter (task, PHASE_PRESUMED, self->gap_end_ns);
    }
  self->is_on &= notice->type != PERF_NOTICE_OFF;
}

/* A held copy of `stack` with the frames that the thread's interpreter has now; or NULL. */
static EventStack *
read_script_frames (const Waits *self, const WaitTask *task, EventStack stack)
{
  const bool has_added = stack.user_state != NULL &&
                         self->scripts.func (task->tally.pid, task->tally.tid, &stack, self->scripts.data);

  return has_added ? held_stack_new (&stack) : NULL;
}

static void
look_up (const Waits *self, WaitTask *task, int64_t now_ns)
{
  ProcWait *found = &task->proc_wait;

  *found = proc_wait_read (task->tally.pid, task->tally.tid, self->stack_bytes);
  task->was_looked_up = true;
  task->looked_ns = now_ns;

  EventStack *mixed = found->stack != NULL ? read_script_frames (self, task, *found->stack) : NULL;

  if (mixed == NULL)
    return;
  g_free (found->stack);
  found->stack = mixed;
  found->seen_ns = clock_now_ns ();
}

void
waits_tick (Tracer *tracer, int64_t now_ns)
{
  Waits *self = (Waits *) tracer;
  const int64_t part_ns = MAX (PART_NS, (int64_t) self->n_waiting * PART_NS_PER_WAIT);
  const int64_t sample_ns = (int64_t) self->n_sampled * SAMPLE_NS;
  guint n_looks = 0;
  GHashTableIter tasks;
  gpointer value;

  self->n_waiting = self->n_sampled = 0;
  for (g_hash_table_iter_init (&tasks, self->tasks.by_tid); g_hash_table_iter_next (&tasks, NULL, &value);)
    {
      WaitTask *task = value;

      wait_task_apply_lookup (task, now_ns);
      wait_tally_flush (&task->tally, now_ns, tracer);
      self->n_waiting += task->phase == PHASE_WAITING;
      self->n_sampled += now_ns < task->sampled_until_ns;
      if (self->is_on && self->tasks.proc != NULL && wait_task_needs_lookup (task, now_ns, sample_ns) &&
          n_looks++ < MAX_LOOKS_PER_TICK)
        look_up (self, task, now_ns);
      else if (self->is_on && task->phase == PHASE_WAITING && task->stack != NULL &&
               task->script_read_ns == 0)
        {
          task->script_stack = read_script_frames (self, task, *task->stack);
          task->script_read_ns = clock_now_ns ();
        }
      else if (task->phase == PHASE_WAITING && now_ns - MAX (task->span.start_ns, self->on_ns) >= part_ns)
        emit_wait (self, task, now_ns, END_PART);
      else if (task->phase == PHASE_DYING && now_ns - task->since_ns > DYING_NS)
        {
          g_hash_table_remove (self->tasks.by_global, GINT_TO_POINTER (task->global_tid));
          g_hash_table_iter_remove (&tasks);
        }
    }
  wait_tasks_expire (&self->tasks, now_ns);
}

/* Setting up */

void
waits_free (Tracer *tracer)
{
  wait_tasks_clear (&((Waits *) tracer)->tasks);
  g_free (tracer);
}

void
waits_init (Waits *self, const TracerClass *class, const KindInfo *kind, const TracerSetup *setup)
{
  self->tracer = (Tracer){ class, kind, setup->sink };
  self->scripts = setup->scripts;
  self->stack_bytes = setup->plan->stack_bytes;
  self->min_duration_ns = setup->options->min_duration_ns;
  wait_tasks_init (&self->tasks);
  self->attached_pids = setup->plan->attached_pids;
  self->scheduler.kernel_symbols = setup->options->run->kernel_symbols;
}

bool
waits_add_switch_probe (const TracerSetup *setup, int role, GError **error)
{
  const PerfProbe probe = {
    .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .flags = PERF_PROBE_SWITCHES, .role = role
  };

  return perf_plan_add_probe (setup->plan, setup->name, &probe, error);
}

Tracer *
wait_tracer_new (const TracerSetup *setup, GError **error)
{
  /* Without the kernel's addresses, an eBPF record cannot tell an interrupt from the task that it landed on.
   */
  return setup->plan->programs != NULL && scheduler_frames_can_be_found () ? wait_bpf_new (setup, error)
                                                                           : wait_probes_new (setup, error);
}

/* `wait`: the time from each switch off a CPU to the thread's next switch onto one.
 *
 * The times come from PERF_RECORD_SWITCH, which is small, needs no privilege and goes on during a pause. The
 * stack, the state, the next thread and the waker come from other probes, which may be refused or lost. */
#include "lib/capture/target.h"
#include "lib/capture/tracers/held-stack.h"
#include "lib/capture/tracers/scheduler-frames.h"
#include "lib/capture/tracers/tracer.h"
#include "lib/capture/tracers/wait-tasks.h"

enum
{
  PART_NS = 500000000,         /* a longer wait is emitted in parts, */
  PART_NS_PER_WAIT = 2000000,  /* which get longer when many threads wait */
  STACKLESS_SHORT_NS = 100000, /* a shorter wait that has no stack is summed */
  MAX_LOOKS_PER_TICK = 256,
  SAMPLE_NS = 1000000,               /* between two reads of /proc for short sleeps, over all threads */
  DYING_NS = 1000000000,             /* a thread may switch a few times after its exit */
  IN_INTERRUPT = 0x08 | 0x10 | 0x40, /* common_flags bits: hardirq, softirq, NMI */
};

/* The bits of sched_switch's prev_state. */
enum
{
  TASK_UNINTERRUPTIBLE = 0x02,
  TASK_STOPPED_OR_TRACED = 0x0c,
  TASK_DEAD_OR_ZOMBIE = 0x30,
  TASK_ANY_STATE = 0xff,
};

typedef enum
{
  ROLE_SWITCH,
  ROLE_DEPARTURE, /* sched_switch, which comes just before the switch */
  ROLE_STACK,     /* the software event instead, if tracepoints are not permitted */
  ROLE_WAKING,
} Role;

typedef struct
{
  Tracer tracer;
  PerfField prev_name, prev_tid, prev_state, next_name, next_tid, woken_tid, flags;
  bool sees_stacks;
  bool sees_wakers;
  uint32_t stack_bytes;
  int64_t min_duration_ns;

  WaitTasks tasks;
  const GArray *attached_pids;
  SchedulerFrames scheduler;
  GStringChunk *texts;
  bool is_on;
  int64_t on_ns;
  int64_t gap_end_ns;
  guint n_waiting;
  guint n_sampled;
} Waits;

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
  if (span.state == STATE_PREEMPTED || !is_woken)
    span.waker = PARTY_UNKNOWN;
  task->span.start_ns = end_ns;

  const bool is_whole = end == END_ARRIVAL && span.start_ns == task->since_ns;

  if (is_whole &&
      span.duration_ns < MAX (self->min_duration_ns, task->stack == NULL ? STACKLESS_SHORT_NS : 0))
    {
      wait_tally_add (&task->tally, &span, &self->tracer.sink);
      return;
    }

  const EventStack stack = get_stack (self, task);

  wait_tally_emit (&task->tally, &span, &stack, &self->tracer.sink);
  if (is_whole && !self->sees_stacks && task->stack == NULL && span.state != STATE_PREEMPTED)
    task->sampled_until_ns = span.start_ns + NS_PER_SECOND;
}

/* Records */

static void
leave (Waits *self, WaitTask *task, const Hit *hit)
{
  if (task->phase == PHASE_WAITING && self->is_on)
    tracer_emit_incomplete (&self->tracer, hit->stamp.time_ns);
  wait_task_enter (task, PHASE_LEAVING, hit->stamp.time_ns);

  /* The software event's stack starts above __schedule(). */
  if (hit->role != ROLE_SWITCH)
    task->stack =
        scheduler_frames_hold_without (&self->scheduler, hit->stack, hit->role == ROLE_STACK ? 1 : 2);
}

static void
read_name (Waits *self, const PerfField *field, Cursor raw, char *name, size_t size)
{
  const char *text = perf_field_read (field, raw, self->texts).text;

  g_strlcpy (name, text != NULL ? text : "", size);
  g_string_chunk_clear (self->texts);
}

static void
take_departure (Waits *self, WaitTask *task, const Hit *hit)
{
  const int64_t state = tracepoint_read_number (&self->prev_state, hit->raw);
  Party *next = &task->span.next;

  leave (self, task, hit);
  if (state & TASK_DEAD_OR_ZOMBIE)
    wait_task_enter (task, PHASE_DYING, hit->stamp.time_ns);
  else if (state & TASK_UNINTERRUPTIBLE)
    task->span.state = STATE_BLOCKED;
  else if (state & TASK_STOPPED_OR_TRACED)
    task->span.state = STATE_STOPPED;
  else if (!(state & TASK_ANY_STATE))
    task->span.state = STATE_PREEMPTED;

  wait_tasks_set_global_tid (&self->tasks, task,
                             (int32_t) tracepoint_read_number (&self->prev_tid, hit->raw));
  read_name (self, &self->prev_name, hit->raw, task->name, sizeof task->name);
  next->tid = wait_tasks_localize (&self->tasks, tracepoint_read_number (&self->next_tid, hit->raw));
  if (next->tid != 0)
    read_name (self, &self->next_name, hit->raw, next->name, sizeof next->name);
  else
    *next = (Party){ 0, "[idle]" };
}

static void
take_switch (Waits *self, WaitTask *task, const Hit *hit)
{
  const int64_t time_ns = hit->stamp.time_ns;

  if (!(hit->misc & PERF_RECORD_MISC_SWITCH_OUT))
    {
      wait_task_apply_lookup (task, time_ns);
      if (task->phase == PHASE_WAITING || task->phase == PHASE_PRESUMED)
        emit_wait (self, task, time_ns, END_ARRIVAL);
      wait_task_enter (task, PHASE_RUNNING, time_ns);
      return;
    }
  if (task->phase != PHASE_LEAVING)
    leave (self, task, hit);
  if (hit->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
    task->span.state = STATE_PREEMPTED;
  task->phase = PHASE_WAITING;
  task->began_unseen = !self->is_on;
  task->span.start_ns = task->since_ns = time_ns;
  task->span.cpu = hit->stamp.cpu;
}

/* The record's thread is the waker, which need not be one that we record. */
static void
take_waking (Waits *self, const Hit *hit)
{
  WaitTask *task = wait_tasks_find (
      &self->tasks, wait_tasks_localize (&self->tasks, tracepoint_read_number (&self->woken_tid, hit->raw)));

  if (task == NULL)
    return;

  Party *waker = &task->span.waker;

  task->woken_ns = hit->stamp.time_ns;
  *waker = (Party){ .tid = MAX (hit->stamp.tid, -1) };
  if (tracepoint_read_number (&self->flags, hit->raw) & IN_INTERRUPT)
    *waker = (Party){ 0, "[interrupt]" };
  else if (waker->tid == 0 && self->tasks.is_in_namespace)
    waker->tid = -1;
  if (waker->tid > 0)
    g_strlcpy (waker->name, wait_tasks_find_name (&self->tasks, hit->stamp.pid, waker->tid),
               sizeof waker->name);
}

static void
waits_take (Tracer *tracer, const Hit *hit)
{
  Waits *self = (Waits *) tracer;

  if (hit->role == ROLE_WAKING)
    {
      take_waking (self, hit);
      return;
    }
  if (hit->stamp.tid <= 0 || hit->stamp.pid <= 0)
    return;

  WaitTask *task = wait_tasks_get (&self->tasks, hit->stamp.pid, hit->stamp.tid);

  if (task->phase == PHASE_DYING || hit->stamp.time_ns < task->since_ns)
    return;
  if (hit->stamp.time_ns <= self->gap_end_ns)
    wait_task_enter (task, PHASE_PRESUMED, self->gap_end_ns);
  else if (hit->role == ROLE_SWITCH)
    take_switch (self, task, hit);
  else if (hit->role == ROLE_DEPARTURE)
    take_departure (self, task, hit);
  else
    leave (self, task, hit);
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
  task->woken_ns = event->time_ns;
  task->span.waker.tid = event->fork.parent_tid > 0 ? event->fork.parent_tid : -1;
  g_strlcpy (task->span.waker.name, task->name, sizeof task->span.waker.name);
}

static void
waits_observe (Tracer *tracer, const Event *event)
{
  Waits *self = (Waits *) tracer;
  WaitTask *task = wait_tasks_get (&self->tasks, event->pid, event->tid);

  wait_tally_flush (&task->tally, INT64_MAX, &tracer->sink);
  if (event->type == EVENT_FORK)
    take_fork (self, task, wait_tasks_find (&self->tasks, event->fork.parent_tid), event);
  else if (event->type != EVENT_RENAME)
    wait_task_enter (task, event->type == EVENT_EXIT ? PHASE_DYING : PHASE_RUNNING, event->time_ns);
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

static void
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
      wait_tally_flush (&task->tally, INT64_MAX, &tracer->sink);
      if (notice->type == PERF_NOTICE_GAP && task->phase != PHASE_DYING)
        wait_task_enter (task, PHASE_PRESUMED, self->gap_end_ns);
    }
  self->is_on &= notice->type != PERF_NOTICE_OFF;
}

static void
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
      wait_tally_flush (&task->tally, now_ns, &tracer->sink);
      self->n_waiting += task->phase == PHASE_WAITING;
      self->n_sampled += now_ns < task->sampled_until_ns;
      if (self->is_on && self->tasks.proc != NULL && wait_task_needs_lookup (task, now_ns, sample_ns) &&
          n_looks++ < MAX_LOOKS_PER_TICK)
        {
          task->proc_wait = proc_wait_read (task->tally.pid, task->tally.tid, self->stack_bytes);
          task->was_looked_up = true;
          task->looked_ns = now_ns;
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

static void
waits_free (Tracer *tracer)
{
  Waits *self = (Waits *) tracer;

  wait_tasks_clear (&self->tasks);
  g_string_chunk_free (self->texts);
  g_free (self);
}

static const PerfProbe stack_probe = { .type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                       .lane = PERF_LANE_STACKS,
                                       .flags = PERF_PROBE_USER_STACK | PERF_PROBE_KERNEL_STACK,
                                       .role = ROLE_STACK };

static bool
add_tracepoints (Waits *self, const TracerSetup *setup, GError **error)
{
  const bool sees_all = setup->options->all_wakers || setup->options->n_pids == 0;
  const PerfProbe wakers = { .flags = PERF_PROBE_KEEPS_OURS | (sees_all ? PERF_PROBE_EVERY_TASK : 0),
                             .role = ROLE_WAKING };
  const PerfProbe departures = { .lane = stack_probe.lane,
                                 .flags = stack_probe.flags,
                                 .role = ROLE_DEPARTURE };
  g_autoptr (TracingDir) dir = tracepoints_open (setup->options->tracing_dir, "wake-ups", error);
  g_autoptr (Tracepoint) change = dir != NULL ? tracepoint_load (dir, "sched:sched_switch", error) : NULL;
  g_autoptr (Tracepoint) waking = change != NULL ? tracepoint_load (dir, "sched:sched_waking", error) : NULL;

  if (waking == NULL)
    return false;
  self->flags = waking->flags;
  return tracepoint_get_field (change, "prev_comm", &self->prev_name, error) &&
         tracepoint_get_field (change, "prev_pid", &self->prev_tid, error) &&
         tracepoint_get_field (change, "prev_state", &self->prev_state, error) &&
         tracepoint_get_field (change, "next_comm", &self->next_name, error) &&
         tracepoint_get_field (change, "next_pid", &self->next_tid, error) &&
         tracepoint_get_field (waking, "pid", &self->woken_tid, error) &&
         tracer_add_probe (setup, waking, wakers, error) &&
         tracer_add_probe (setup, change, departures, error);
}

static void
add_detail (Waits *self, const TracerSetup *setup)
{
  g_autoptr (GError) error = NULL;

  self->sees_wakers = add_tracepoints (self, setup, &error);
  self->sees_stacks = self->sees_wakers || perf_plan_add_probe (setup->plan, setup->name, &stack_probe, NULL);
  if (!self->sees_stacks)
    g_ptr_array_add (
        setup->plan->notes,
        g_strdup ("Waits are timed exactly, but only a few short sleeps have a stack, preemptions have "
                  "none, and no wait says who woke it. Run it with sudo for all of that; "
                  "kernel.perf_event_paranoid at 1 or less gives every stack."));
  else if (!self->sees_wakers)
    g_ptr_array_add (setup->plan->notes,
                     g_strdup_printf ("Waits do not say who woke them or who ran next (%.*s).",
                                      (int) strcspn (error->message, "\n"), error->message));
}

Tracer *
wait_tracer_new (const TracerSetup *setup, GError **error)
{
  static const TracerClass class = { .take = waits_take,
                                     .observe = waits_observe,
                                     .notify = waits_notify,
                                     .tick = waits_tick,
                                     .free = waits_free };
  const PerfProbe switches = { .type = PERF_TYPE_SOFTWARE,
                               .config = PERF_COUNT_SW_DUMMY,
                               .flags = PERF_PROBE_SWITCHES,
                               .role = ROLE_SWITCH };

  if (!perf_plan_add_probe (setup->plan, setup->name, &switches, error))
    return NULL;

  Waits *self = g_new0 (Waits, 1);

  self->tracer = (Tracer){ &class, &kind_wait, setup->sink };
  self->stack_bytes = setup->plan->stack_bytes;
  self->min_duration_ns = setup->options->min_duration_ns;
  wait_tasks_init (&self->tasks);
  self->attached_pids = setup->plan->attached_pids;
  self->scheduler.kernel_symbols = setup->options->run->kernel_symbols;
  self->texts = g_string_chunk_new (64);
  add_detail (self, setup);
  return &self->tracer;
}

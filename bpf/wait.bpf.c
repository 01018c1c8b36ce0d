/* SPDX-License-Identifier: GPL-2.0-only */
/* Records the context switches and wake-ups of the targets. Both tracepoints run with interrupts off, so the
 * programs never nest. */
#include "bpf/wait.h"

#include "bpf/record.h"
#include "bpf/targets.h"

/* Bits of a task's state. */
enum
{
  TASK_UNINTERRUPTIBLE = 0x02,
  EXIT_DEAD = 0x10,
  TASK_REPORT = 0x7f,
  TASK_DEAD = 0x80,
  TASK_REPORT_IDLE = 0x80,
  TASK_NOLOAD = 0x400,
  TASK_RTLOCK_WAIT = 0x1000,
  TASK_FROZEN = 0x8000,
};

enum
{
  PF_EXITING = 0x04,
};

struct mm_struct___wait
{
  unsigned long start_stack;
} KERNEL_TYPE;

struct task_struct___wait
{
  unsigned int __state;
  char comm[TASK_NAME_BYTES];
} KERNEL_TYPE;

/* The recorder's own waits would each cause more of them. */
static __always_inline bool
is_recorded (const struct task_struct *task)
{
  return task->pid != 0 && is_target (task) &&
         (shared.target_type == TARGET_PIDS || (uint32_t) task->tgid != shared.own_global_pid);
}

static __always_inline void
read_name (char name[TASK_NAME_BYTES], const struct task_struct *task)
{
  bpf_probe_read_kernel (name, TASK_NAME_BYTES, ((const struct task_struct___wait *) task)->comm);
}

/* A task that was going to sleep stays runnable if it is preempted first, or has a signal. */
static __always_inline uint32_t
report_state (const struct task_struct *task, bool is_preempted, uint32_t state)
{
  if (is_preempted || ((const struct task_struct___wait *) task)->__state == 0)
    return 0;
  if ((state & TASK_DEAD) != 0)
    return EXIT_DEAD;
  if ((state & TASK_NOLOAD) != 0)
    return TASK_REPORT_IDLE;
  return (state & (TASK_RTLOCK_WAIT | TASK_FROZEN)) != 0 ? TASK_UNINTERRUPTIBLE : state & TASK_REPORT;
}

/* A thread may be moved out of a cgroup while it waits, and its wait must end all the same. */
static __always_inline void
set_waiting (const struct task_struct *task, bool waits)
{
  const uint32_t tid = shared.target_type == TARGET_CGROUP ? get_local_tid (task) : 0;

  if (tid != 0)
    set_pid (shared.target_pids, tid, waits);
}

static __always_inline bool
is_waiting (const struct task_struct *task)
{
  return shared.target_type == TARGET_CGROUP && has_pid (shared.target_pids, get_local_tid (task));
}

/* It goes on during a pause, without stacks, so that the recorder knows who waits when that ends. */
SEC ("tp_btf/sched_switch")
int
BPF_PROG (wait_switch,
          bool is_preempted,
          const struct task_struct *task,
          const struct task_struct *next,
          uint32_t state)
{
  if (!shared.records_waits || !shared.is_tracking)
    return 0;

  const bool is_leaving = is_recorded (task);
  const bool is_arriving = is_recorded (next) || is_waiting (next);
  Scratch *record = is_leaving || is_arriving ? record_begin (WAIT_ROLE_SWITCH, sizeof (WaitSwitch)) : NULL;

  if (record == NULL)
    return 0;

  WaitSwitch *change = record_get_payload (record);

  *change = (WaitSwitch){
    .next_pid = (int32_t) get_local_pid (next),
    .next_tid = (int32_t) get_local_tid (next),
    .is_target = is_leaving,
    .is_next_target = is_arriving,
  };
  if (change->next_tid == 0 && next->pid != 0)
    change->next_tid = -1;
  set_waiting (next, false);
  if (is_leaving)
    {
      change->state = report_state (task, is_preempted, state);
      change->is_exiting = (task->flags & PF_EXITING) != 0;
      set_waiting (task, change->state != EXIT_DEAD);
      read_name (change->name, task);
      read_name (change->next_name, next);
      if (shared.is_sampling && change->state != EXIT_DEAD)
        record_add_stack (ctx, record, WITH_KERNEL_STACK | WITH_USER_STACK);
    }
  record_submit (ctx, record, PRODUCER_WAIT);
  return 0;
}

SEC ("tp_btf/sched_waking")
int
BPF_PROG (wait_waking, const struct task_struct *woken)
{
  Scratch *record = shared.records_waits && shared.is_sampling && is_recorded (woken)
                        ? record_begin (WAIT_ROLE_WAKING, sizeof (WaitWaking))
                        : NULL;

  if (record == NULL)
    return 0;

  const struct task_struct *task = bpf_get_current_task_btf ();
  WaitWaking *waking = record_get_payload (record);

  *waking = (WaitWaking){
    .stack_start = shared.all_wakers ? ((const struct mm_struct___wait *) task->mm)->start_stack : 0,
    .woken_tid = (int32_t) get_local_tid (woken),
    .is_idle = task->pid == 0,
    .is_target = is_recorded (task),
  };
  read_name (waking->name, task);
  record_add_stack (ctx, record,
                    WITH_KERNEL_STACK | (waking->is_target || shared.all_wakers ? WITH_USER_STACK : 0));
  record_submit (ctx, record, PRODUCER_WAIT);
  return 0;
}

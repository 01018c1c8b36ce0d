/* The `wait` tracer, as its two sources of records see it: wait-bpf.c and wait-probes.c. Each extends Waits,
 * decodes its records, and calls these in time order, on the worker. */
#pragma once

#include "lib/capture/tracers/scheduler-frames.h"
#include "lib/capture/tracers/tracer.h"
#include "lib/capture/tracers/wait-tasks.h"

#define PARTY_IDLE ((Party){ 0, "[idle]" })
#define PARTY_INTERRUPT ((Party){ 0, "[interrupt]" })

typedef struct
{
  Tracer tracer;
  WaitTasks tasks;
  SchedulerFrames scheduler;
  bool sees_stacks;
  bool sees_wakers;

  /* Private */
  ScriptReader scripts;
  uint32_t stack_bytes;
  int64_t min_duration_ns;
  const GArray *attached_pids;
  bool is_on;
  int64_t on_ns;
  int64_t gap_end_ns;
  guint n_waiting;
  guint n_sampled;
} Waits;

/* The first needs the plan's eBPF programs. */
Tracer *wait_bpf_new (const TracerSetup *setup, GError **error);
Tracer *wait_probes_new (const TracerSetup *setup, GError **error);

/* `self` is zeroed. */
void waits_init (Waits *self, const TracerClass *class, const KindInfo *kind, const TracerSetup *setup);

/* Asks for perf's own record of each switch of a target, in and out. */
bool waits_add_switch_probe (const TracerSetup *setup, int role, GError **error);

/* Methods for the TracerClass. The last also frees the struct that extends Waits. */
void waits_observe (Tracer *tracer, const Event *event);
void waits_notify (Tracer *tracer, const PerfNotice *notice);
void waits_tick (Tracer *tracer, int64_t now_ns);
void waits_free (Tracer *tracer);

/* For a waker whose user addresses have no mappings to be looked up in. */
EventStack stack_without_user_frames (const EventStack *stack);

/* The thread that a record of a switch is about; NULL if the record is to be ignored. */
WaitTask *waits_admit (Waits *self, int32_t pid, int32_t tid, int64_t time_ns);

/* The thread is about to leave its CPU. Takes `stack`, which is held or NULL. Set the state and the next
 * thread in `task->span` afterwards. */
void waits_leave (Waits *self, WaitTask *task, int64_t time_ns, EventStack *stack);

/* `kernel_state` has the bits that /proc and sched_switch report. The thread may turn out to be dying. */
void wait_task_set_state (WaitTask *task, uint32_t kernel_state);

void waits_switch_out (Waits *self, WaitTask *task, const PerfStamp *stamp);
void waits_switch_in (Waits *self, WaitTask *task, int64_t time_ns);

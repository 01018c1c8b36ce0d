/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs at each tick of a CPU's timer, in place of perf's own sample. */
#include "bpf/record.h"
#include "bpf/targets.h"

#include <linux/bpf_perf_event.h>

VERIFIED_ONCE int
is_in_softirq_function (uint64_t address)
{
  for (uint32_t i = 0; i < N_SOFTIRQ_RANGES; i++)
    if (address >= shared.softirq_starts[i] && address < shared.softirq_ends[i])
      return true;
  return false;
}

/* Of a record with a kernel stack. */
VERIFIED_ONCE int
has_softirq_frame (Scratch *record)
{
  if (record == NULL)
    return false;

  const uint64_t *addresses = (uint64_t *) ((TimerTick *) record_get_payload (record) + 1);

  for (uint32_t i = 0; i < MAX_CHAIN_FRAMES && i < record->header.n_kernel; i++)
    if (is_in_softirq_function (addresses[i]))
      return true;
  return false;
}

SEC ("perf_event")
int
timer_tick (struct bpf_perf_event_data *context)
{
  const struct task_struct *task = bpf_get_current_task_btf ();
  Scratch *record = is_target (task) ? record_begin (0, sizeof (TimerTick)) : NULL;

  if (record == NULL)
    return 0;

  const bool is_in_kernel = (int64_t) PT_REGS_IP (&context->regs) < 0;

  *(TimerTick *) record_get_payload (record) =
      (TimerTick){ context->sample_period, bpf_get_attach_cookie (context) };
  record_add_stack (context, record, WITH_USER_STACK | (is_in_kernel ? WITH_KERNEL_STACK : 0));

  /* On an idle CPU, only softirqs count as work. */
  if (task->pid == 0 && !has_softirq_frame (record))
    record_cancel (record);
  else
    record_submit (context, record, PRODUCER_TIMER);
  return 0;
}

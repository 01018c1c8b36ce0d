/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs at each tick of a CPU's timer, in place of perf's own sample. */
#include "bpf/record.h"
#include "bpf/targets.h"

#include <linux/bpf_perf_event.h>

SEC ("perf_event")
int
timer_tick (struct bpf_perf_event_data *context)
{
  Scratch *record = is_target (bpf_get_current_task_btf ()) ? record_begin (0, sizeof (TimerTick)) : NULL;

  if (record == NULL)
    return 0;

  const bool is_in_kernel = (int64_t) PT_REGS_IP (&context->regs) < 0;

  *(TimerTick *) record_get_payload (record) =
      (TimerTick){ context->sample_period, bpf_get_attach_cookie (context) };
  record_add_stack (context, record, WITH_USER_STACK | (is_in_kernel ? WITH_KERNEL_STACK : 0));
  record_submit (context, record, PRODUCER_TIMER);
  return 0;
}

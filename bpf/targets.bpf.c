/* SPDX-License-Identifier: GPL-2.0-only */
#include "bpf/targets.h"

enum
{
  MAX_CGROUP_DEPTH = 32,
};

enum cgroup_subsys_id
{
  perf_event_cgrp_id,
};

SharedState shared;

char programs_license[] SEC ("license") = "GPL v2";

VERIFIED_ONCE int
find_local_id (uint64_t pid)
{
  const struct pid *ids = (const struct pid *) pid;
  const struct upid *number = get_upid (ids, shared.pid_level);

  if (BPF_CORE_READ (ids, level) < shared.pid_level ||
      (uint64_t) BPF_CORE_READ (number, ns) != shared.pid_namespace)
    return 0;
  return BPF_CORE_READ (number, nr);
}

/* In the hierarchy that has the perf_event controller, as perf's own cgroup events are. */
VERIFIED_ONCE int
is_in_target_cgroup (uint64_t css_set)
{
  const struct css_set *set = (const struct css_set *) css_set;
  const struct cgroup_subsys_state *state;

  if (!bpf_core_enum_value_exists (enum cgroup_subsys_id, perf_event_cgrp_id))
    return false;
  bpf_probe_read_kernel (&state, sizeof (void *),
                         (void *const *) set->subsys +
                             bpf_core_enum_value (enum cgroup_subsys_id, perf_event_cgrp_id));
  for (uint32_t i = 0; i < MAX_CGROUP_DEPTH && state != NULL; i++, state = BPF_CORE_READ (state, parent))
    if (BPF_CORE_READ (state, cgroup, kn, id) == shared.cgroup_id)
      return true;
  return false;
}

/* The recorder runs this once, on its own thread. */
SEC ("raw_tp")
int
identify_recorder (void *context)
{
  const struct task_struct *task = bpf_get_current_task_btf ();
  const struct pid *ids = BPF_CORE_READ (task, thread_pid);

  shared.own_global_pid = task->tgid;
  shared.pid_level = BPF_CORE_READ (ids, level);

  const struct upid *number = get_upid (ids, shared.pid_level);

  shared.pid_namespace = (uint64_t) BPF_CORE_READ (number, ns);
  return 0;
}

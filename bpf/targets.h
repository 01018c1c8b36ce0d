/* SPDX-License-Identifier: GPL-2.0-only */
/* Which tasks are recorded, and their ids as the recorder knows them. */
#pragma once

#include "bpf/kernel.h"

int is_in_target_cgroup (uint64_t css_set);
int find_local_id (uint64_t pid);

static __always_inline const struct upid *
get_upid (const struct pid *pid, uint32_t level)
{
  return (const struct upid *) ((const char *) pid->numbers + level * bpf_core_type_size (struct upid));
}

/* In the recorder's pid namespace; 0 for a task outside it. */
static __always_inline uint32_t
get_local_tid (const struct task_struct *task)
{
  return shared.pid_level == 0 ? task->pid : find_local_id ((uint64_t) BPF_CORE_READ (task, thread_pid));
}

static __always_inline uint32_t
get_local_pid (const struct task_struct *task)
{
  return shared.pid_level == 0 ? task->tgid : get_local_tid (task->group_leader);
}

static __always_inline bool
has_pid (const uint64_t *pids, uint64_t pid)
{
  return pids[pid / 64 % (MAX_PIDS / 64)] >> pid % 64 & 1;
}

static __always_inline void
set_pid (uint64_t *pids, uint64_t pid, bool is_member)
{
  uint64_t *word = &pids[pid / 64 % (MAX_PIDS / 64)];
  const uint64_t bit = UINT64_C (1) << pid % 64;

  if (is_member)
    __sync_fetch_and_or (word, bit);
  else if ((*word & bit) != 0)
    __sync_fetch_and_and (word, ~bit);
}

static __always_inline bool
is_target (const struct task_struct *task)
{
  if (shared.target_type == TARGET_CGROUP)
    return is_in_target_cgroup ((uint64_t) BPF_CORE_READ (task, cgroups));
  return shared.target_type == TARGET_EVERYTHING || has_pid (shared.target_pids, get_local_pid (task));
}

/* See targets-record.h. */
static __always_inline bool
is_untracked (const struct task_struct *task)
{
  return shared.target_type == TARGET_PIDS && has_pid (shared.untracked_pids, get_local_pid (task));
}

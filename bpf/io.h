/* SPDX-License-Identifier: GPL-2.0-only */
/* What the programs for system calls and for page faults share. */
#pragma once

#include "bpf/io-names.h"
#include "bpf/record.h"
#include "bpf/targets.h"

enum
{
  MAX_AREA_SEARCHES = 3,
};

struct
{
  __uint (type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint (map_flags, BPF_F_NO_PREALLOC);
  __type (key, int);
  __type (value, IoThread);
} io_threads SEC (".maps") __weak;

static __always_inline bool
io_follows (const struct task_struct *task)
{
  return shared.is_sampling && is_target (task) && (uint32_t) task->tgid != shared.own_global_pid;
}

/* Makes the state if there is none. Failing that, it counts a record as dropped. */
static __always_inline IoThread *
io_get_thread (struct task_struct *task)
{
  IoThread *thread = bpf_task_storage_get (&io_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

  if (thread == NULL)
    __sync_fetch_and_add (&shared.n_dropped, 1);
  return thread;
}

/* NULL if the current thread has never been followed. */
static __always_inline IoThread *
io_find_thread (void)
{
  return bpf_task_storage_get (&io_threads, bpf_get_current_task_btf (), NULL, 0);
}

/* `*area` is NULL if nothing is mapped there. False if other threads keep changing the mappings. */
static __always_inline bool
io_find_area (IoThread *thread, uint64_t address, const struct vm_area_struct **area)
{
  for (uint32_t i = 0; i < MAX_AREA_SEARCHES; i++)
    if (mapping_search (&thread->search, address))
      {
        *area = (const struct vm_area_struct *) thread->search.area;
        return true;
      }
  return false;
}

static __always_inline void
clear_names (IoThread *thread)
{
  thread->n_name_bytes = 0;
  thread->record.names[0] = thread->record.names[1] = (IoName){ 0 };
}

/* Takes the bytes that were appended last. */
static __always_inline void
set_name (IoThread *thread, int index, IoNameType type)
{
  const uint64_t start = index == 0 ? 0 : thread->record.names[0].size;

  if (type == IO_NAME_UNKNOWN || thread->n_name_bytes > IO_MAX_NAME_BYTES)
    thread->n_name_bytes = start;
  else
    thread->record.names[index] = (IoName){ type, thread->n_name_bytes - start };
}

static __always_inline void
io_send (void *context, const IoThread *thread)
{
  uint64_t size = sizeof thread->record + thread->n_name_bytes;
  Scratch *record = record_begin (0, size);

  if (record == NULL)
    return;
  barrier_var (size);
  if (size <= sizeof thread->record + IO_MAX_NAME_BYTES)
    bpf_probe_read_kernel (record_get_payload (record), size, &thread->record);
  if (thread->record.duration_ns >= shared.min_duration_ns)
    record_add_stack (context, record, WITH_USER_STACK);
  record_submit (context, record, PRODUCER_IO);
}

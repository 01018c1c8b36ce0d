/* SPDX-License-Identifier: GPL-2.0-only */
/* The payloads of PRODUCER_WAIT. Ids are those of the recorder's pid namespace. A name may lack its NUL. */
#pragma once

#include "bpf/interface.h"

enum
{
  TASK_NAME_BYTES = 16,
};

typedef enum
{
  WAIT_ROLE_SWITCH,
  WAIT_ROLE_WAKING,
} WaitRole;

/* From the record's thread to the next, if either is a target. It has a stack only for a target. */
typedef struct
{
  char name[TASK_NAME_BYTES];
  char next_name[TASK_NAME_BYTES];
  int32_t next_pid;
  int32_t next_tid; /* 0 for the idle task; -1 for one outside the namespace */
  uint32_t state;   /* as sched_switch reports it */
  uint8_t is_exiting;
  uint8_t is_target;
  uint8_t is_next_target;
} WaitSwitch;

/* The record's thread, or an interrupt that landed on it, wakes a target. Only the kernel's stack tells
 * which, so it is always there. */
typedef struct
{
  char name[TASK_NAME_BYTES];
  uint64_t stack_start; /* of the process, with --all-wakers */
  int32_t woken_tid;
  uint8_t is_idle;
  uint8_t is_target; /* if not, only --all-wakers gives it a user stack */
} WaitWaking;

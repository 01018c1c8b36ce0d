/* SPDX-License-Identifier: GPL-2.0-only */
/* The records of PRODUCER_TARGETS. For the kernel and for user space.
 *
 * The kernel takes its perf events from a process that execs a setuid, setgid or unreadable program. Such a
 * process and its descendants are "untracked", and these records replace those of perf's tracker. */
#pragma once

#include "bpf/io-record.h"

typedef enum
{
  TRACKED_FORK,   /* a TrackedTask: the child's ids */
  TRACKED_EXEC,   /* a TrackedTask */
  TRACKED_RENAME, /* a TrackedTask */
  TRACKED_EXIT,   /* a TrackedTask */
  TRACKED_MAP,    /* a TrackedMap */
} TrackedRole;

typedef struct
{
  int32_t pid;
  int32_t tid;
  char name[16]; /* after an exec or a rename */
} TrackedTask;

/* Executable memory. The bytes of its name follow. */
typedef struct
{
  uint64_t start;
  uint64_t end;
  uint64_t offset;
  uint64_t inode;  /* 0 without a file */
  uint32_t device; /* as the kernel packs it, with 20 bits for the minor number */
  IoName name;
  uint64_t is_vdso;
} TrackedMap;

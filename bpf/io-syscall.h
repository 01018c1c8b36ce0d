/* SPDX-License-Identifier: GPL-2.0-only */
/* What a system call means to `io`, and where its arguments are. For the kernel and for user space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum
{
  N_SYSCALL_ARGUMENTS = 6,
  FCNTL_LOCK_AND_WAIT = 7, /* F_SETLKW, F_SETLKW64 and F_OFD_SETLKW */
  FCNTL_LOCK_64_AND_WAIT = 14,
  FCNTL_LOCK_FILE_AND_WAIT = 38,
};

/* Bits, so that they make sets. */
typedef enum
{
  SYSCALL_OPEN = 1 << 0,
  SYSCALL_CLOSE = 1 << 1,
  SYSCALL_TRANSFER = 1 << 2,
  SYSCALL_DUP = 1 << 3,
  SYSCALL_DUP_ONTO = 1 << 4,
  SYSCALL_FCNTL = 1 << 5,
  SYSCALL_CLOSE_RANGE = 1 << 6,
  SYSCALL_CHDIR = 1 << 7,
  SYSCALL_CLONE = 1 << 8,
  SYSCALL_UNSHARE = 1 << 9,
  SYSCALL_USE = 1 << 10,  /* of a descriptor, with no bytes to count */
  SYSCALL_COPY = 1 << 11, /* from one descriptor to another */
  SYSCALL_BY_PATH = 1 << 12,
  SYSCALL_MSYNC = 1 << 13,
  SYSCALL_CONNECT = 1 << 14,
  SYSCALL_ACCEPT = 1 << 15,
  SYSCALL_SYNC = 1 << 16,

  SYSCALLS_WITH_PATH = SYSCALL_OPEN | SYSCALL_BY_PATH,
  SYSCALLS_RECORDED = SYSCALLS_WITH_PATH | SYSCALL_CLOSE | SYSCALL_TRANSFER | SYSCALL_USE | SYSCALL_COPY |
                      SYSCALL_MSYNC | SYSCALL_CONNECT | SYSCALL_ACCEPT | SYSCALL_SYNC,
  SYSCALLS_ALL = 2 * SYSCALL_SYNC - 1,
} SyscallRole;

/* The uint8_t fields are argument positions, counted from 1; 0 if the call has no such argument. */
typedef struct
{
  long number;
  SyscallRole role;
  int fixed_flags;
  const char *name;        /* for IO_EXTRA_CALL */
  const char *target_name; /* the same for the writing half of a copy */
  uint8_t fd;
  uint8_t target_fd;
  uint8_t path;
  uint8_t flags;
  uint8_t mode;
  uint8_t how; /* a `struct open_how` */
  uint8_t size;
  uint8_t vector; /* an array of `struct iovec`, before its length */
  uint8_t offset;
  uint8_t address; /* the peer's `struct sockaddr`, before its length */
  uint8_t message; /* a `struct msghdr` */
  bool receives;   /* the kernel writes that address, and `address` is before a pointer to the length */
} Syscall;

/* Whether a call with this second argument becomes a sample. */
static inline bool
syscall_is_recorded (const Syscall *self, uint64_t second)
{
  const int32_t command = (int32_t) second;

  if (self->role == SYSCALL_FCNTL)
    return command == FCNTL_LOCK_AND_WAIT || command == FCNTL_LOCK_64_AND_WAIT ||
           command == FCNTL_LOCK_FILE_AND_WAIT;
  return self->role & SYSCALLS_RECORDED;
}

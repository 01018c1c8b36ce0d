/* The system calls that `io` follows, and where their arguments are. The numbers are those of the machine
 * that we are built for. Any thread may call these. */
#pragma once

#include "lib/capture/tracers/tracepoint.h"

enum
{
  N_SYSCALL_ARGUMENTS = 6,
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
  SYSCALL_SYNC = 1 << 14,

  SYSCALLS_WITH_PATH = SYSCALL_OPEN | SYSCALL_BY_PATH,
  SYSCALLS_RECORDED = SYSCALLS_WITH_PATH | SYSCALL_CLOSE | SYSCALL_TRANSFER | SYSCALL_USE | SYSCALL_COPY |
                      SYSCALL_MSYNC | SYSCALL_SYNC,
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
} Syscall;

/* The fields of raw_syscalls:sys_enter and sys_exit. */
typedef struct
{
  PerfField enter_number;
  PerfField arguments[N_SYSCALL_ARGUMENTS];
  PerfField exit_number;
  PerfField result;
} SyscallFields;

bool
syscall_fields_init (SyscallFields *self, const Tracepoint *enter, const Tracepoint *leave, GError **error);

/* NULL for a call that we do not follow. */
const Syscall *syscalls_find (int64_t number);

/* Whether a thread with this PERF_SAMPLE_REGS_ABI uses our numbers. */
bool syscalls_fit_abi (uint64_t abi);

/* A filter for either tracepoint that passes the calls with these roles. The caller frees it. */
char *syscalls_make_filter (SyscallRole roles);

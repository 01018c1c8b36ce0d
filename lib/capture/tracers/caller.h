/* A traced thread, its current system call, and the decoding of that call's arguments. Use it from one
 * thread. */
#pragma once

#include "lib/capture/tracers/io-backlog.h"
#include "lib/capture/tracers/syscalls.h"

typedef struct
{
  int32_t pid;
  int32_t tid;
  const Syscall *syscall; /* the call in progress, or NULL */
  int64_t entered_ns;
  uint64_t arguments[1 + N_SYSCALL_ARGUMENTS]; /* counted from 1, after a 0 */
  OpenFile *file;                              /* of the call's descriptor, or NULL */
  OpenFile *target;                            /* the same for the one that a copy writes to */
  EventStack *stack;
  char *path;        /* as the kernel copied it, or NULL */
  OpenFile *awaited; /* the file of its last call by path, while the path lookup is pending */
  uint64_t awaited_address;
  int32_t child_pid; /* of the process that the call created, or 0 */
} Caller;

void caller_free (Caller *self);
void caller_end_call (Caller *self);

/* Stores the kernel's copy of an open's path, unless it is truncated or not UTF-8. `path` may be NULL. */
void caller_set_kernel_path (Caller *self, const char *path);

/* Gives the looked-up path to the file that awaits it. A path in writable memory is rejected if the thread
 * has made another call since, which may have reused the memory. So is a path that contradicts the copy made
 * at the call's entry. */
void caller_believe_path (Caller *self, FdLookup *lookup);

/* The rest are for a thread that is in a call. */

/* Whether the call becomes a sample. */
bool caller_is_recorded (const Caller *self);

/* AT_FDCWD for a call that takes none. */
int32_t caller_get_fd (const Caller *self);

/* The call's path as of its entry, from the stack copy or the kernel's copy; or NULL. The caller frees it. */
char *caller_take_given_path (Caller *self);

/* Leaves `file` and `stack` unset. `result` may be IO_UNKNOWN. */
IoCall caller_describe_call (const Caller *self, int64_t end_ns, int64_t result);

/* Forgets the descriptors that a call other than close() replaces or closes. That can happen at any point in
 * the call, so use this at both entry and exit. */
void caller_forget_closed (const Caller *self, FileTable *table, int64_t time_ns);

/* Whether the call gives the thread its own file descriptor table. */
bool caller_unshares_table (const Caller *self);
bool caller_copies_descriptor (const Caller *self);

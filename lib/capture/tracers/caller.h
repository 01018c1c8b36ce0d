/* A thread, the system call that it is in, and what the arguments of that mean. Use it from one thread. */
#pragma once

#include "lib/capture/tracers/io-backlog.h"
#include "lib/capture/tracers/syscalls.h"

typedef struct
{
  int32_t pid;
  int32_t tid;
  const Syscall *syscall; /* that it is in, or NULL */
  int64_t entered_ns;
  uint64_t arguments[1 + N_SYSCALL_ARGUMENTS]; /* counted from 1, after a 0 */
  OpenFile *file;                              /* of the call's descriptor, or NULL */
  OpenFile *target;                            /* the same for the one that a copy writes to */
  EventStack *stack;
  char *path;        /* as the kernel copied it, or NULL */
  OpenFile *awaited; /* of its last call that left no descriptor to look up, while the path is yet to come */
  uint64_t awaited_address;
  int32_t child_pid; /* of the process that its call has made, or 0 */
} Caller;

void caller_free (Caller *self);
void caller_end_call (Caller *self);

/* Keeps the kernel's copy of the path of an open, unless it shows damage. `path` may be NULL. */
void caller_set_kernel_path (Caller *self, const char *path);

/* Gives the path to the file that awaits it. A path that the thread can change is not believed once
 * the thread has made another call: the same memory may name a file of that one. Nor is one that contradicts
 * a copy from when the call began. */
void caller_believe_path (Caller *self, FdLookup *lookup);

/* The rest are for a thread that is in a call. */

/* Whether the call becomes a sample. */
bool caller_is_recorded (const Caller *self);

/* AT_FDCWD for a call that takes none. */
int32_t caller_get_fd (const Caller *self);

/* The path of the call, if the stack copy or the kernel has it from when the call began. The result is the
 * receiver's to free. */
char *caller_take_given_path (Caller *self);

/* Without its file and its stack. `result` may be IO_UNKNOWN. */
IoCall caller_describe_call (const Caller *self, int64_t end_ns, int64_t result);

/* For calls other than close(). They may close at any moment, so call it at the entry and at the exit. */
void caller_forget_closed (const Caller *self, FileTable *table, int64_t time_ns);

/* Whether it gives the thread a table of descriptors of its own. */
bool caller_unshares_table (const Caller *self);
bool caller_copies_descriptor (const Caller *self);

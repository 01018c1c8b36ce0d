/* Turns finished file calls into samples, and holds back those whose file may yet get a name.
 * Use it from one thread. */
#pragma once

#include "lib/capture/tracers/file-table.h"
#include "lib/event.h"

typedef struct
{
  int32_t pid;
  int32_t tid;
  int64_t start_ns;
  int64_t duration_ns;
  ExtraValue extras[N_IO_EXTRAS]; /* but the path */
  OpenFile *file;
  EventStack *stack; /* held, or NULL */
  bool is_short;     /* it has no stack for that reason */
} IoCall;

/* Zeroed but for the sink, it is ready for use. */
typedef struct
{
  EventSink sink;
  GQueue calls;
  size_t n_stack_bytes;
} IoBacklog;

/* Drops what it holds. */
void io_backlog_clear (IoBacklog *self);

/* Takes over the call's file and stack. */
void io_backlog_add (IoBacklog *self, const IoCall *call);

/* Emits the calls that have nothing left to wait for at `now_ns`: all of them, or those at the front. */
void io_backlog_release (IoBacklog *self, int64_t now_ns);
void io_backlog_release_front (IoBacklog *self, int64_t now_ns);

/* Emits the calls of a process, with or without names, while its maps still stand. */
void io_backlog_release_process (IoBacklog *self, int32_t pid);

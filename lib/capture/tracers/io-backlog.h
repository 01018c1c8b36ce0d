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
  ExtraValue extras[N_IO_EXTRAS]; /* all except the path */
  OpenFile *file;
  EventStack *stack; /* held, or NULL */
  bool is_short;     /* below the minimum duration, so it has no stack */
} IoCall;

/* To initialize, zero it and set `sink`. */
typedef struct
{
  EventSink sink;
  GQueue calls;
  size_t n_stack_bytes;
} IoBacklog;

/* Discards the pending calls. */
void io_backlog_clear (IoBacklog *self);

/* Takes over the call's file and stack. */
void io_backlog_add (IoBacklog *self, const IoCall *call);

/* Emits the calls that no longer wait for a file name at `now_ns`. Unless `pid` is PID_UNKNOWN, also emits
 * every call of that process, whose maps are about to change. */
void io_backlog_release (IoBacklog *self, int64_t now_ns, int32_t pid);
/* Like that, but stops at the first call that still waits. */
void io_backlog_release_front (IoBacklog *self, int64_t now_ns);

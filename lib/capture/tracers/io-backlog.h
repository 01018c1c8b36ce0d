/* Holds finished file calls back until the names of their files are certain. Use it from one thread. */
#pragma once

#include "lib/capture/tracers/file-table.h"
#include "lib/capture/tracers/io-call.h"

typedef struct
{
  IoCall call;
  OpenFile *file;    /* or NULL */
  OpenFile *target;  /* the one that a copy writes to, or NULL */
  EventStack *stack; /* held, or NULL */
} HeldCall;

/* To initialize, zero it and set the first two. */
typedef struct
{
  EventSink sink;
  int64_t min_duration_ns;
  GQueue calls;
  size_t n_stack_bytes;
} IoBacklog;

/* Frees what it holds, and zeroes it. */
void held_call_clear (HeldCall *self);

/* Discards the pending calls. */
void io_backlog_clear (IoBacklog *self);

/* Takes over what the call holds, and zeroes it. */
void io_backlog_add (IoBacklog *self, HeldCall *held);

/* Emits the calls whose names are certain at `now_ns`. Also emits every call of the process `pid`, whose maps
 * are about to change, or with PID_UNKNOWN those of all. */
void io_backlog_flush (IoBacklog *self, int64_t now_ns, int32_t pid);

/* Emits calls up to the first whose name is not yet certain. */
void io_backlog_release (IoBacklog *self, int64_t now_ns);

/* The names that the frames of a stack trace come with, each kept once. An event's stack is either all
 * addresses or all names, while a trace has kernel names above user addresses; so each name gets an
 * address that stands in for it. Use it from one thread. */
#pragma once

#include "lib/formats/ftrace/trace-line.h"

typedef enum
{
  ROLE_NONE,
  ROLE_TIMER,           /* runs expired timers */
  ROLE_INTERRUPT_ENTRY, /* the frame after it is what was interrupted */
  ROLE_SOFTIRQ,         /* runs the work that interrupts have deferred */
  ROLE_EXEC,
} FrameRole;

typedef struct
{
  char *name;
  char *module; /* or NULL */
  FrameRole role;
  uint64_t stand_in;
  bool is_announced;
} FrameName;

typedef struct FrameNames FrameNames;

FrameNames *frame_names_new (void);
void frame_names_free (FrameNames *self);

/* The table owns the result. NULL for a frame that is only an address. */
FrameName *frame_names_intern (FrameNames *self, const TraceFrame *frame, bool is_user);

/* Makes each name announce itself again, for a sink that may have started afresh. */
void frame_names_forget_announcements (FrameNames *self);

/* The address that stands for a kernel name. The first time, it emits the symbol that says so. */
uint64_t frame_name_announce (FrameName *self, const EventSink *sink);

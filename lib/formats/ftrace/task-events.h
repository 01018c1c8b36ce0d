/* Converts the fork, exec, rename and exit tracepoints to events. Any thread may call it. */
#pragma once

#include "lib/formats/ftrace/trace-line.h"

/* As paths under `events/`; NULL-terminated. */
extern const char *const task_event_paths[];

enum
{
  TASK_NAME_BYTES = 16
};

/* `fields` follow the tracepoint's `name` in `line`. The event may point to `task_name`.
 * False for any other tracepoint. */
bool task_event_parse (
    const TraceLine *line, Span name, Span fields, Event *event, char task_name[TASK_NAME_BYTES]);

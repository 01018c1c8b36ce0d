/* Parses the header line of a `perf script` sample, whichever fields it was printed with. The results point
 * into the line. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/span.h"

/* What a header may have after the thread's name. */
typedef enum
{
  SCRIPT_IDS = 1 << 0,
  SCRIPT_CPU = 1 << 1,
  SCRIPT_MODE = 1 << 2,
  SCRIPT_TIME_OF_DAY = 1 << 3,
  SCRIPT_TIME = 1 << 4,
  SCRIPT_PERIOD = 1 << 5,
  SCRIPT_EVENT = 1 << 6,
  SCRIPT_ALL_FIELDS = (1 << 7) - 1,
  SCRIPT_NAME_ALONE = 1 << 7, /* only for `usual`: there are headers, and they have none of these */
} ScriptFields;

typedef struct
{
  ScriptFields fields;
  Span comm;
  int32_t pid; /* each may be unknown */
  int32_t tid;
  int32_t cpu;
  int64_t time_ns;
  uint64_t period;
  Span event;
  Span rest; /* not trimmed: a tracepoint's fields, or the one frame of a sample with no call chain */
} ScriptHeader;

/* `usual` are the fields of the text's other headers. They decide whether "worker 1" is a name, or a name and
 * a tid. */
bool script_header_parse (Span text, ScriptFields usual, ScriptHeader *header);

/* Whether the header has a timestamp, or a tid and an event. Other lines seldom parse that way. */
bool script_header_is_distinct (const ScriptHeader *header);

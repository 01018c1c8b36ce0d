/* Takes apart one line of `perf script` output, whichever fields it was printed with. The results
 * point into the line, and a field that is not there is empty. Any thread may call it. */
#pragma once

#include "base/span.h"
#include "event.h"

typedef struct
{
  uint64_t address;
  Span symbol; /* without its offset; empty if perf did not know it */
  Span module; /* the same */
  bool is_inlined;
} ScriptFrame;

typedef struct
{
  Span comm;
  int32_t pid; /* each may be unknown */
  int32_t tid;
  int32_t cpu;
  int64_t time_ns;
  bool has_period;
  uint64_t period;
  Span event;
  Span rest; /* a tracepoint's fields, or the one frame of a sample with no call chain */
} ScriptHeader;

typedef enum
{
  SCRIPT_BLANK,
  SCRIPT_COMMENT,
  SCRIPT_HEADER,
  SCRIPT_BARE_HEADER, /* too few fields to be sure: it is one only if a frame follows */
  SCRIPT_RECORD,      /* a header for a record that is not a sample; `rest` starts with its type */
  SCRIPT_FRAME,
  SCRIPT_SOURCE, /* where the frame above is in the source */
  SCRIPT_OTHER,
} ScriptLineType;

typedef struct
{
  ScriptHeader header;
  ScriptFrame frame; /* for SCRIPT_SOURCE, just `is_inlined` */
  Span file;         /* for SCRIPT_SOURCE; empty if perf did not know it */
  uint32_t line;
} ScriptLine;

ScriptLineType script_line_parse (const char *text, size_t length, ScriptLine *line);

/* The frame at the end of a header. */
bool script_header_get_frame (const ScriptHeader *self, ScriptFrame *frame);

/* The count of a PERF_RECORD_LOST; 0 for other records. */
uint64_t script_header_get_n_lost (const ScriptHeader *self);

/* Classifies and splits the body of a trace record, without allocating. Any thread may call it. */
#pragma once

#include "lib/util/span.h"

typedef enum
{
  RECORD_UNKNOWN,
  RECORD_EVENT,        /* "NAME: REST" */
  RECORD_SYSCALL,      /* "sys_NAME(...)" */
  RECORD_SYSCALL_EXIT, /* "sys_NAME -> 0x0" */
  RECORD_FUNCTION,     /* "REST", which is "callee <-caller" */
  RECORD_KERNEL_STACK, /* frame lines follow; up to Linux 2.6.29, `rest` holds the frames instead */
  RECORD_USER_STACK,
} RecordType;

typedef struct
{
  RecordType type;
  Span name;
  Span rest;
  const char *frame_separator; /* in `rest`; NULL if that holds no frames */
} TraceRecord;

TraceRecord trace_record_parse (Span body);

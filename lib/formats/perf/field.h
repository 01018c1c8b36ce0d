/* Reads the fields of a tracepoint out of a perf sample's raw data. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/cursor.h"

typedef enum
{
  PERF_FIELD_UNSIGNED,
  PERF_FIELD_SIGNED,
  PERF_FIELD_ADDRESS,
  PERF_FIELD_TEXT,          /* in place */
  PERF_FIELD_LOCATED_TEXT,  /* a 32-bit word gives its length and its offset */
  PERF_FIELD_RELATIVE_TEXT, /* the same, with the offset counted from the word's end */
} PerfFieldType;

/* A field in the raw data of a tracepoint's samples. */
typedef struct
{
  char *name;
  PerfFieldType type;
  uint32_t offset;
  uint32_t size;
} PerfField;

ExtraType perf_field_get_extra_type (const PerfField *field);

/* 0 or NULL if the field is not in `raw`. Text is copied to `texts`. */
ExtraValue perf_field_read (const PerfField *field, Cursor raw, GStringChunk *texts);

/* Parses a tracepoint's format text, which comes from tracefs or from a perf.data file, and reads the fields
 * that it describes out of a sample's raw data. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/cursor.h"
#include "lib/util/input-limits.h"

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
  PerfFieldType type;
  uint32_t offset;
  uint32_t size;
} PerfField;

/* An array of numbers becomes the fields "name[0]", "name[1]" and so on. Structures, and arrays of numbers
 * whose length varies, is an expression or leaves no room for the later fields, are left out. */
typedef struct
{
  char *name; /* "system:event" */
  uint64_t id;
  PerfField type; /* the common field that holds the id */
  PerfField flags;
  uint32_t n_fields; /* without the common ones */
  PerfField fields[LIMIT_EXTRAS];
  ExtraInfo extras[LIMIT_EXTRAS]; /* the name and type of each field */
  bool has_damaged_field;         /* which is left out */
} Tracepoint;

/* NULL if `text` has no name or no id. */
Tracepoint *tracepoint_parse (const char *system, const char *text);
Tracepoint *tracepoint_ref (Tracepoint *self);
void tracepoint_unref (Tracepoint *self);

/* 0 or NULL if the field is not in `raw`. Text is copied to `texts`. */
ExtraValue perf_field_read (const PerfField *field, Cursor raw, GStringChunk *texts);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Tracepoint, tracepoint_unref)

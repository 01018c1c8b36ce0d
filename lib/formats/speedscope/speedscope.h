/* speedscope's JSON. Its profiles have no process, thread or kind, and its frames no module: our files
 * say these in members of their own, which speedscope ignores. Any thread may read or write a file. */
#pragma once

#include "lib/formats/format.h"

#define SPEEDSCOPE_SCHEMA "https://www.speedscope.app/file-format-schema.json"

#define SPEEDSCOPE_NO_UNIT "none"

typedef struct
{
  const char *name; /* speedscope's */
  const char *kind;
  const char *unit;
  uint32_t factor;
} SpeedscopeUnit;

/* NULL if speedscope has no unit of that name. */
const SpeedscopeUnit *speedscope_find_unit (const char *name);

bool speedscope_read (const ReadJob *job, GError **error);
bool speedscope_write (const WriteJob *job, GError **error);

/* Detects from the start of a text whether `perf script` printed it, and with which fields. Any thread may
 * call it. */
#pragma once

#include "lib/formats/perf-script/line.h"

typedef struct
{
  bool is_script;
  ScriptFields fields; /* those that every header has */
  bool lacks_headers;  /* it was printed with no field before the frames */
} ScriptSniff;

ScriptSniff script_sniff (const uint8_t *bytes, size_t size);

/* Parses and prints wall-clock times in facts (ISO 8601). Any thread may call these. */
#pragma once

#include "lib/event.h"

/* Between the text of FACT_STARTED and nanoseconds since 1970. NULL, and a date that cannot be read or is
 * out of range, give TIME_UNKNOWN. The caller frees the text. */
int64_t fact_parse_time (const char *text);
char *fact_print_time (int64_t unix_ns);

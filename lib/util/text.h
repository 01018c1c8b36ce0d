/* Turns names and figures into text for people and for JSON. Any thread may call these; the caller
 * frees every result. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Makes valid UTF-8 without control characters. A tab or line end becomes a space; other control or invalid
 * bytes are escaped as `\xe9`, so that different names stay different. NULL if `text` is already clean. */
char *text_clean (const char *text);

/* The size of the UTF-8 byte-order mark that `bytes` start with, or 0. */
size_t text_measure_bom (const void *bytes, size_t size);

/* The columns that clean text takes on a terminal. */
size_t text_get_width (const char *text);

/* Clean text in at most `max_width` columns, with its middle replaced by an ellipsis. */
char *text_shorten (const char *text, size_t max_width);

/* "1,234,567" */
char *text_count (uint64_t count);

/* "1 file", "1,204 files" */
char *text_count_of (uint64_t count, const char *one, const char *many);

/* A JSON string, quotes included, that is also safe inside a script element. NULL gives `null`. */
char *text_json (const char *text);

/* Splits a byte stream into lines, however the reads happen to fall.
 * Use one splitter per stream, from one thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct LineSplitter LineSplitter;

/* `line` has no line end (LF, CRLF or CR), is not NUL-terminated and is valid only during the call.
 * It may be empty. */
typedef void (*LineFunc) (const char *line, size_t length, gpointer data);

LineSplitter *line_splitter_new (LineFunc func, gpointer data);
void line_splitter_free (LineSplitter *self);

/* A NUL ends a line too: old kernels put them between records. */
void line_splitter_feed (LineSplitter *self, const char *bytes, size_t length);

/* Flushes a last line that has no line end. */
void line_splitter_finish (LineSplitter *self);

/* How many lines were dropped for being longer than LIMIT_LINE_BYTES. */
uint64_t line_splitter_get_n_overlong (const LineSplitter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (LineSplitter, line_splitter_free)

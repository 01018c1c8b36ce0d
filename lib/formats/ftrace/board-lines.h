/* Parses the lines that stashprof-board adds to a trace, which carry data from the board's /proc. Use it from
 * one thread. Each starts with "#: ", which makes it a comment to other readers. */
#pragma once

#include "lib/formats/ftrace/trace-parser.h"
#include "lib/util/span.h"

#define BOARD_LINE_START "#: "
#define BOARD_HEADER BOARD_LINE_START "stashprof-board "

typedef struct BoardLines BoardLines;

/* `parser` gets the other lines of the stream. It and `sink` outlive the result. */
BoardLines *board_lines_new (const EventSink *sink, const TraceParser *parser);
void board_lines_free (BoardLines *self);

/* Parses the text after BOARD_LINE_START. A damaged line is counted; one of an unknown kind is skipped. */
void board_lines_add (BoardLines *self, Span line);

/* Whether the BOARD_HEADER line has been seen. */
bool board_lines_have_begun (const BoardLines *self);

/* Emits the span of the recording and the samples that the kernel lost silently, and warns if the script's
 * last line has not come. */
void board_lines_finish (const BoardLines *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (BoardLines, board_lines_free)

/* A status line that is redrawn in place on standard error, if that is a terminal. Main thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct
{
  bool is_wanted;
  bool is_shared;
  bool is_shown;
  unsigned int row; /* the row that is excluded from scrolling, or 0 */
} StatusLine;

/* On a terminal that `is_shared` with another program, the line takes the last row for itself, so that
 * neither writes over the other. */
StatusLine status_line_init (bool is_shared);

/* How many bytes of text fit; the rest is cut off. */
size_t status_line_get_room (void);

void status_line_show (StatusLine *self, const char *text);

/* Erases the line and restores scrolling. Call it before printing a message, and at the end. */
void status_line_hide (StatusLine *self);

/* One line on standard error that is written over and over, if that is a terminal. Main thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct
{
  bool is_wanted;
  bool is_shared;
  bool is_shown;
  unsigned int row; /* the one that is kept from scrolling, or 0 */
} StatusLine;

/* On a terminal that `is_shared` with another program, the line takes the last row for itself, so that
 * neither writes over the other. */
StatusLine status_line_init (bool is_shared);

/* The bytes of text that it shows; the rest is cut off. */
size_t status_line_get_room (void);

void status_line_show (StatusLine *self, const char *text);

/* Leaves the terminal as it was. Call it before printing a message, and at the end. */
void status_line_hide (StatusLine *self);

#include "cli/status-line.h"

#include <glib.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ERASE "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define GO_TO_ROW "\033[%u;1H"
#define SCROLL_DOWN_TO_ROW "\033[1;%ur"
#define SCROLL_ALL "\033[r"
#define MAKE_ROOM_BELOW "\033D\033M"

enum
{
  MIN_ROWS = 3,
  USUAL_COLUMNS = 80,
};

StatusLine
status_line_init (bool is_shared)
{
  return (StatusLine){ .is_wanted = isatty (STDERR_FILENO) && g_strcmp0 (g_getenv ("TERM"), "dumb") != 0,
                       .is_shared = is_shared };
}

/* Whether the line must not be drawn: we are in the background, or the command has turned off canonical mode,
 * as full-screen programs do. */
static bool
is_taken (const StatusLine *self)
{
  const pid_t group = tcgetpgrp (STDERR_FILENO);
  struct termios modes;

  return (group > 0 && group != getpgrp ()) ||
         (self->is_shared && tcgetattr (STDERR_FILENO, &modes) == 0 && (modes.c_lflag & ICANON) == 0);
}

static int
room_in (const struct winsize *size)
{
  return (size->ws_col > 0 ? size->ws_col : USUAL_COLUMNS) - 1;
}

size_t
status_line_get_room (void)
{
  struct winsize size = { 0 };

  ioctl (STDERR_FILENO, TIOCGWINSZ, &size);
  return (size_t) room_in (&size);
}

void
status_line_show (StatusLine *self, const char *text)
{
  struct winsize size = { 0 };

  if (!self->is_wanted)
    return;
  ioctl (STDERR_FILENO, TIOCGWINSZ, &size);

  const unsigned int row = self->is_shared && size.ws_row >= MIN_ROWS ? size.ws_row : 0;
  const int width = room_in (&size);
  const bool must_yield = is_taken (self);

  if (row != self->row || must_yield)
    status_line_hide (self);
  if (must_yield)
    return;

  /* A single write, so that no other program's output can land inside the escape sequence. */
  if (row == 0)
    fprintf (stderr, "\r" ERASE "%.*s\r", width, text);
  else
    fprintf (stderr, "%s" SAVE_CURSOR SCROLL_DOWN_TO_ROW GO_TO_ROW ERASE "%.*s" RESTORE_CURSOR,
             self->is_shown ? "" : MAKE_ROOM_BELOW, row - 1, row, width, text);
  self->is_shown = true;
  self->row = row;
}

void
status_line_hide (StatusLine *self)
{
  if (self->row > 0)
    fprintf (stderr, SAVE_CURSOR SCROLL_ALL GO_TO_ROW ERASE RESTORE_CURSOR, self->row);
  else if (self->is_shown)
    fputs ("\r" ERASE, stderr);
  self->is_shown = false;
  self->row = 0;
}

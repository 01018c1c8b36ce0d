/* Reads the start of a file in /proc or /sys. Any thread may call it, and it does not allocate. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct
{
  char bytes[8192];
} ProcText;

/* Reads the file that `format` names, as openat() finds it, into `text`, and returns its bytes. They are
 * empty if it cannot be read. */
G_GNUC_PRINTF (3, 4)
const char *proc_text_read (ProcText *text, int directory_fd, const char *format, ...);

/* Parses a number and advances the cursor. NAN, without advancing, if there is none. */
double proc_text_take_number (const char **cursor);

/* What follows `key` at the start of a line, without leading blanks; "" if there is no such line. */
const char *proc_text_find_field (const char *text, const char *key);

/* The same as a number, or NAN. */
double proc_text_find_number (const char *text, const char *key);

/* False where /proc is missing, or is that of another pid namespace. */
bool proc_has_our_pids (void);

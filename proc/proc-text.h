/* Reads the start of a file in /proc or /sys. Any thread may call it, and it does not allocate. */
#pragma once

#include <glib.h>

typedef struct
{
  char bytes[8192];
} ProcText;

/* Reads the file that `format` names, as openat() finds it, into `text`, and returns its bytes. They are
 * empty if it cannot be read. */
G_GNUC_PRINTF (3, 4)
const char *proc_text_read (ProcText *text, int directory_fd, const char *format, ...);

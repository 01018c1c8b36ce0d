#include "lib/os/proc-text.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

const char *
proc_text_read (ProcText *text, int directory_fd, const char *format, ...)
{
  va_list arguments;
  ssize_t length = 0;

  va_start (arguments, format);
  g_vsnprintf (text->bytes, sizeof text->bytes, format, arguments);
  va_end (arguments);

  const int fd = openat (directory_fd, text->bytes, O_RDONLY | O_CLOEXEC);

  if (fd >= 0)
    {
      length = read (fd, text->bytes, sizeof text->bytes - 1);
      close (fd);
    }
  text->bytes[MAX (length, 0)] = '\0';
  return text->bytes;
}

double
proc_text_take_number (const char **cursor)
{
  char *end;
  const double number = g_ascii_strtod (*cursor, &end);
  const bool is_number = end != *cursor;

  *cursor = end;
  return is_number ? number : NAN;
}

const char *
proc_text_find_field (const char *text, const char *key)
{
  for (const char *at = text; (at = strstr (at, key)) != NULL; at++)
    if (at == text || at[-1] == '\n')
      return at + strlen (key) + strspn (at + strlen (key), "\t ");
  return "";
}

double
proc_text_find_number (const char *text, const char *key)
{
  return proc_text_take_number (&(const char *){ proc_text_find_field (text, key) });
}

bool
proc_has_our_pids (void)
{
  ProcText text;

  return proc_text_find_number (proc_text_read (&text, AT_FDCWD, "/proc/self/stat"), "") == getpid ();
}

#include "proc/proc-text.h"

#include <fcntl.h>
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

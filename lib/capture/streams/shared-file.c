#include "lib/capture/streams/shared-file.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

int
shared_file_new (const char *name, size_t size)
{
  const int fd = memfd_create (name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

  if (fd < 0 || (ftruncate (fd, (off_t) size) == 0 && fcntl (fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0))
    return fd;
  close (fd);
  return -1;
}

int
shared_file_reopen (int fd)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);

  return open (path, O_RDWR | O_CLOEXEC);
}

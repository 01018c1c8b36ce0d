#include "lib/os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/util/system.h"

static int
get_limit (void)
{
  const uint64_t limit = system_get_limit (RLIMIT_NOFILE);

  return limit <= G_MAXINT ? (int) limit : FD_SETSIZE;
}

bool
descriptors_check_room (int n_wanted, GError **error)
{
  const int limit = get_limit ();

  /* Count from the top, where free descriptors are most likely. */
  for (int fd = limit - 1; fd >= 0 && n_wanted > 0; fd--)
    n_wanted -= fcntl (fd, F_GETFD) < 0;
  return n_wanted == 0 || fail (error, STASHPROF_ERROR_FAILED,
                                "the limit of %d open files is too low\nRaise it with `ulimit -n`.", limit);
}

void
descriptors_close_between (int first, int last)
{
#ifdef SYS_close_range
  if (first > last || syscall (SYS_close_range, first, last, 0) == 0)
    return;
#endif
  for (int fd = MIN (last, get_limit ()); fd >= first; fd--)
    close (fd);
}

bool
write_all (int fd, const void *bytes, size_t size)
{
  for (size_t done = 0; done < size;)
    {
      const ssize_t n_written = write (fd, (const char *) bytes + done, size - done);

      if (n_written >= 0)
        done += (size_t) n_written;
      else if (errno == EAGAIN)
        poll (&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
      else if (errno != EINTR)
        return false;
    }
  return true;
}

#include "base/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

bool
descriptors_check_room (int n_wanted, GError **error)
{
  struct rlimit limit = { 0 };

  getrlimit (RLIMIT_NOFILE, &limit);

  /* The lowest numbers are given out first. */
  for (int fd = (int) MIN (limit.rlim_cur, G_MAXINT) - 1; fd >= 0 && n_wanted > 0; fd--)
    n_wanted -= fcntl (fd, F_GETFD) < 0;
  return n_wanted == 0 ||
         fail (error, STASHPROF_ERROR_FAILED,
               "the limit of %d open files is too low\nRaise it with `ulimit -n`.", (int) limit.rlim_cur);
}

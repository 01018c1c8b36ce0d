#include "lib/util/system.h"

#include <glib.h>
#include <sys/syscall.h>
#include <unistd.h>

size_t
system_get_page_bytes (void)
{
  return (size_t) sysconf (_SC_PAGESIZE);
}

uint64_t
system_get_memory_bytes (void)
{
  return (uint64_t) sysconf (_SC_PHYS_PAGES) * system_get_page_bytes ();
}

int64_t
system_get_tick_ns (void)
{
  return 1000000000 / sysconf (_SC_CLK_TCK);
}

/* glibc's getrlimit() needs Linux 2.6.36, so the older system call is used on processors that have one. */
uint64_t
system_get_limit (int resource)
{
  unsigned long limits[2] = { ULONG_MAX, ULONG_MAX }; /* soft and hard */

#if defined(SYS_ugetrlimit)
  syscall (SYS_ugetrlimit, resource, limits);
#elif defined(SYS_getrlimit)
  syscall (SYS_getrlimit, resource, limits);
#else
  struct rlimit limit;

  if (getrlimit (resource, &limit) == 0)
    limits[0] = MIN (limit.rlim_cur, ULONG_MAX);
#endif

  /* Linux applies the hard limit on data if the soft one is 0. */
  const unsigned long in_force = limits[resource == RLIMIT_DATA && limits[0] == 0];

  return in_force != ULONG_MAX ? in_force : UINT64_MAX;
}

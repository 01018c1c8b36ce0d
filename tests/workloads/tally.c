/* Makes an exact number of getppid() calls, for a tracepoint to count.
 *
 *     tally FIRST MIDDLE LAST PAUSE_US
 *
 * It makes that many calls from each of three functions in turn, and pauses after every hundred. */
#include <stdlib.h>
#include <unistd.h>

static useconds_t pause_us;

static void
call (long n_calls)
{
  for (long i = 1; i <= n_calls; i++)
    if (getppid () < 0 || (i % 100 == 0 && usleep (pause_us) < 0))
      exit (EXIT_FAILURE);
}

#define PHASE(name)                                                                                          \
  static __attribute__ ((noinline)) void name (const char *count)                                            \
  {                                                                                                          \
    call (strtol (count, NULL, 10));                                                                         \
  }

PHASE (first)
PHASE (middle)
PHASE (last)

int
main (int argc, char **argv)
{
  if (argc != 5)
    return 2;
  pause_us = (useconds_t) strtoul (argv[4], NULL, 10);
  first (argv[1]);
  middle (argv[2]);
  last (argv[3]);
  return 0;
}

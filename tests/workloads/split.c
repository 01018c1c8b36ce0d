/* main > outer > middle > heavy or light, where heavy does three times the work.
 * Usage: split [CPU milliseconds] */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__ ((noinline, noipa))

/* The counter lives on the stack, so that each leaf has a frame of its own. */
#define BURN(rounds)                                                                                         \
  for (volatile int64_t left = (rounds); left > 0; left--)                                                   \
    {                                                                                                        \
    }

static KEEP void
heavy (int64_t rounds)
{
  BURN (3 * rounds);
}

static KEEP void
light (int64_t rounds)
{
  BURN (rounds);
}

static KEEP void
middle (int64_t rounds)
{
  heavy (rounds);
  light (rounds);
}

/* Uneven rounds keep the sampling timer from locking on to the loop. */
static KEEP void
outer (int64_t cpu_ms)
{
  /* The loader's time is left out: in an emulator on a busy host, it can be longer than `cpu_ms`. */
  const clock_t start = clock ();

  for (int64_t i = 0; (clock () - start) / (CLOCKS_PER_SEC / 1000) < cpu_ms; i++)
    middle (200000 + i * 7919 % 150000);
}

int
main (int argc, char **argv)
{
  outer (argc > 1 ? strtol (argv[1], NULL, 10) : 2000);
  return 0;
}

/* Work whose true figures are known.
 *
 *   rhythm loop     each millisecond of CPU time, 30% in sense() and the rest in act()
 *   rhythm faults   100 short processes, each with 50 page faults in touch() */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__ ((noinline, noipa))

enum
{
  LOOP_NS = 1000000,
  N_LOOPS = 1000,
  N_PROCESSES = 100,
  N_PAGES = 50,
};

static int64_t
cpu_time_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static KEEP void
sense (int64_t end_ns)
{
  while (cpu_time_ns () < end_ns)
    continue;
}

static KEEP void
act (int64_t end_ns)
{
  while (cpu_time_ns () < end_ns)
    continue;
}

static void
loop (void)
{
  const int64_t start_ns = cpu_time_ns ();

  for (int64_t i = 0; i < N_LOOPS; i++)
    {
      sense (start_ns + i * LOOP_NS + LOOP_NS * 3 / 10);
      act (start_ns + (i + 1) * LOOP_NS);
    }
}

static KEEP void
touch (volatile char *pages, size_t page_size)
{
  for (size_t i = 0; i < N_PAGES; i++)
    pages[i * page_size] = 1;
}

static void
fault (void)
{
  const size_t page_size = (size_t) sysconf (_SC_PAGESIZE);
  char *pages = mmap (NULL, N_PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  madvise (pages, N_PAGES * page_size, MADV_NOHUGEPAGE);
  for (int i = 0; i < N_PROCESSES; i++)
    {
      if (fork () == 0)
        {
          touch (pages, page_size);
          _exit (0);
        }
      wait (NULL);
    }
}

int
main (int argc, char **argv)
{
  if (argc > 1 && strcmp (argv[1], "loop") == 0)
    loop ();
  else
    fault ();
  return 0;
}

/* Waits in known ways, and prints "FUNCTION OFF_CPU_NS ELAPSED_NS" for each function that waited. */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__ ((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int pings[2];
static int pongs[2];

static long long
read_clock (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void
doze (long ms)
{
  nanosleep (&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
}

/* Reading the CPU clock often causes a preemption, so it is read outside the measured interval. */
static void
measure (const char *name, void (*wait) (void))
{
  const long long cpu_start = read_clock (CLOCK_THREAD_CPUTIME_ID);
  const long long start = read_clock (CLOCK_MONOTONIC);

  wait ();

  const long long elapsed = read_clock (CLOCK_MONOTONIC) - start;

  printf ("%s %lld %lld\n", name, elapsed - (read_clock (CLOCK_THREAD_CPUTIME_ID) - cpu_start), elapsed);
}

static void
pass_byte (int from_fd, int to_fd)
{
  char byte = 0;

  if ((to_fd >= 0 && write (to_fd, &byte, 1) != 1) || (from_fd >= 0 && read (from_fd, &byte, 1) != 1))
    exit (EXIT_FAILURE);
}

static NOINLINE void
take_nap (void)
{
  doze (200);
}

static NOINLINE void
take_lock (void)
{
  pthread_mutex_lock (&lock);
}

/* Requeueing a futex's waiters onto the same futex changes nothing, and returns their number. */
static long
count_lock_waiters (void)
{
  return syscall (SYS_futex, &lock.__data.__lock, FUTEX_REQUEUE_PRIVATE, 0, 1, &lock.__data.__lock);
}

/* Holds the lock until the main thread has slept on it for 100 ms. */
static void *
hold_lock (void *unused)
{
  pthread_setname_np (pthread_self (), "holder");
  pthread_mutex_lock (&lock);
  pass_byte (-1, pongs[1]);
  while (count_lock_waiters () == 0)
    doze (1);
  doze (100);
  pthread_mutex_unlock (&lock);
  return unused;
}

static NOINLINE void
spin (void)
{
  for (const long long end = read_clock (CLOCK_THREAD_CPUTIME_ID) + 40000000;
       read_clock (CLOCK_THREAD_CPUTIME_ID) < end;)
    continue;
}

static void *
rival (void *unused)
{
  pthread_setname_np (pthread_self (), "rival");
  for (;;)
    read_clock (CLOCK_MONOTONIC);
  return unused;
}

static void *
answer (void *unused)
{
  pthread_setname_np (pthread_self (), "answerer");
  for (;;)
    {
      pass_byte (pings[0], -1);
      pass_byte (-1, pongs[1]);
    }
  return unused;
}

static NOINLINE void
chat (long n_rounds)
{
  for (long i = 0; i < n_rounds; i++)
    pass_byte (pongs[0], pings[1]);
}

static NOINLINE void
wait_for_ever (void)
{
  puts ("ready");
  fflush (stdout);
  for (;;)
    doze (100000);
}

static NOINLINE void
hear_bell (void)
{
  pass_byte (STDIN_FILENO, -1);
}

/* Stays until it is killed, so that a profiler can look at it. */
static NOINLINE void
ring_bell (void)
{
  pass_byte (-1, STDOUT_FILENO);
  for (;;)
    doze (100000);
}

static void
start_thread (void *(*func) (void *) )
{
  pthread_t thread;

  if (pthread_create (&thread, NULL, func, NULL) != 0)
    exit (EXIT_FAILURE);
}

static void
stay_on_one_cpu (void)
{
  cpu_set_t cpus;

  CPU_ZERO (&cpus);
  CPU_SET (sched_getcpu (), &cpus);
  sched_setaffinity (0, sizeof cpus, &cpus);
}

/* Two sleeps in a row never have the same stack. */
static NOINLINE void
doze_briefly (void)
{
  for (int i = 0; i < 500; i++)
    {
      doze (1);
      doze (1);
    }
}

static NOINLINE void
wait_and_fault (void)
{
  static volatile char untouched[1 << 20];

  untouched[sizeof untouched / 2] = 1;
  pass_byte (pings[0], pings[1]);
  doze (20);
}

static NOINLINE void
with_large_frame (void)
{
  volatile char frame[24 << 10];

  /* The kernel's copy of the stack ends at a page that has never been touched. */
  for (size_t i = 0; i < sizeof frame; i++)
    frame[i] = 0;
  wait_and_fault ();
}

int
main (int argc, char **argv)
{
  const char *mode = argc > 1 ? argv[1] : "";
  struct rusage usage;

  if (pipe (pings) != 0 || pipe (pongs) != 0)
    return EXIT_FAILURE;
  if (strcmp (mode, "forever") == 0)
    wait_for_ever ();
  else if (strcmp (mode, "compete") == 0)
    {
      stay_on_one_cpu ();
      start_thread (rival);
      measure ("spin", spin);
    }
  else if (strcmp (mode, "nap-beside-rival") == 0)
    {
      stay_on_one_cpu ();
      start_thread (rival);
      measure ("take_nap", take_nap);
    }
  else if (strcmp (mode, "hear") == 0)
    {
      hear_bell ();
      pass_byte (-1, STDOUT_FILENO);
      hear_bell ();
    }
  else if (strcmp (mode, "ring") == 0)
    ring_bell ();
  else if (strcmp (mode, "deep") == 0)
    with_large_frame ();
  else if (strcmp (mode, "dozes") == 0)
    measure ("doze_briefly", doze_briefly);
  else if (strcmp (mode, "chat") == 0 && argc > 2)
    {
      start_thread (answer);
      chat (strtol (argv[2], NULL, 10));
      getrusage (RUSAGE_THREAD, &usage);
      printf ("switches %ld\n", usage.ru_nvcsw + usage.ru_nivcsw);
    }
  else
    {
      measure ("take_nap", take_nap);
      start_thread (hold_lock);
      pass_byte (pongs[0], -1);
      measure ("take_lock", take_lock);
    }
  return EXIT_SUCCESS;
}

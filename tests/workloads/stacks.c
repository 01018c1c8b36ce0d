/* Runs code that is hard to unwind. The tests build it with various flags.
 *
 *   stacks tour       each case once, after a SIGTRAP, for a tracer that steps through it
 *   stacks short-tour the same with the briefest cases, for an emulated machine
 *   stacks CASE       one case, over and over, for a third of a second of CPU time
 */

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__ ((noinline, used))

/* Keeps the call before it from becoming a jump. */
#define RETURN_HERE() __asm__ volatile("" ::: "memory")

enum
{
  DEEP_FRAMES = 40,
  DEEP_FRAME_BYTES = 2048,
  SIGNAL_STACK_BYTES = 64 << 10,
  COROUTINE_STACK_BYTES = 64 << 10,
  UNUSED_BUFFER_BYTES = 12 << 10,
  THREAD_LIFE_NS = 20000000,
  EXEC_ROUNDS = 5,
};

static volatile long sink;
static void *volatile block;
static volatile long n_turns = 100000;

/* A task that ends within its first period may never be sampled, so each one lasts for many. */
static long thread_life_ns = THREAD_LIFE_NS;

static KEEP void
spin (void)
{
  for (long i = 0; i < n_turns; i++)
    sink += i;
}

static KEEP int
compare (const void *a, const void *b)
{
  sink = strcmp (*(char *const *) a, *(char *const *) b);
  return (int) sink;
}

/* Through the PLT into the C library, and back. */
static KEEP void
run_library (void)
{
  const char *words[] = { "pear", "apple", "fig" };
  char text[32];

  for (long i = 0; i < n_turns / 50 + 1; i++)
    qsort (words, 3, sizeof *words, compare);
  sink += snprintf (text, sizeof text, "%s %ld", words[0], sink);
}

/* Aligning a frame of variable size makes GCC find the CFA through memory. */
static KEEP void
run_aligned (void)
{
  _Alignas(64) volatile char fixed[64];
  volatile char *variable = alloca (16 + (sink & 16));

  fixed[0] = variable[0] = 1;
  spin ();
  sink += fixed[0];
}

static KEEP void
run_vdso (void)
{
  struct timespec now;

  for (long i = 0; i < n_turns / 50 + 1; i++)
    clock_gettime (CLOCK_MONOTONIC, &now);
}

static KEEP void
run_kernel (void)
{
  for (long i = 0; i < n_turns / 50 + 1; i++)
    sink += getppid ();
}

static KEEP void
handle_signal (int number)
{
  spin ();
  sink += number;
}

static KEEP void
run_signal (void)
{
  signal (SIGUSR1, handle_signal);
  raise (SIGUSR1);
  RETURN_HERE ();
}

static KEEP void
run_signal_stack (void)
{
  static char room[SIGNAL_STACK_BYTES];
  const stack_t stack = { .ss_sp = room, .ss_size = sizeof room };
  const struct sigaction action = { .sa_handler = handle_signal, .sa_flags = SA_ONSTACK };

  sigaltstack (&stack, NULL);
  sigaction (SIGUSR2, &action, NULL);
  raise (SIGUSR2);
  RETURN_HERE ();
}

static KEEP void *
work (void *data)
{
  struct timespec used;

  do
    spin ();
  while (clock_gettime (CLOCK_THREAD_CPUTIME_ID, &used) == 0 && used.tv_nsec < thread_life_ns);
  return data;
}

static KEEP void
run_thread (void)
{
  pthread_t thread;

  if (pthread_create (&thread, NULL, work, NULL) == 0)
    pthread_join (thread, NULL);
}

static KEEP void
run_generated (void)
{
  /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
  static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
  static void *page;

  if (page == NULL)
    {
      page = mmap (NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      memcpy (page, code, sizeof code);
    }
  ((void (*) (void (*) (void))) page) (spin);
  RETURN_HERE ();
}

static _Alignas(16) char coroutine_stack[COROUTINE_STACK_BYTES];

static KEEP void
be_coroutine (void)
{
  spin ();
  block = malloc (1);
  free (block);
  RETURN_HERE ();
}

static KEEP void
run_coroutine (void)
{
  ucontext_t caller;
  ucontext_t coroutine;

  getcontext (&coroutine);
  coroutine.uc_stack = (stack_t){ .ss_sp = coroutine_stack, .ss_size = sizeof coroutine_stack };
  coroutine.uc_link = &caller;
  makecontext (&coroutine, be_coroutine, 0);
  swapcontext (&caller, &coroutine);
}

static KEEP void
be_fiber (void)
{
  while (clock () < CLOCKS_PER_SEC / 3)
    spin ();
  exit (0);
}

/* Enters be_fiber() on a stack of its own, as libraries with their own context switch do. */
static void
start_fiber (const void *return_address)
{
  __asm__ volatile("mov %0, %%rsp; push %1; jmp *%2"
                   :
                   : "r"(coroutine_stack + sizeof coroutine_stack), "r"(return_address), "r"(be_fiber));
}

/* What Boost.Context's fibers return to. */
extern const char finish_fiber[];
__asm__(
    ".pushsection .text; .fill 8, 1, 0xcc; .type finish_fiber, @function\n"
    "finish_fiber: xor %rdi, %rdi; call _exit@PLT; hlt; .size finish_fiber, . - finish_fiber; .popsection");

static KEEP void
run_fiber (void)
{
  start_fiber (finish_fiber);
}

static KEEP void
run_bare_fiber (void)
{
  start_fiber (NULL);
}

static KEEP void
run_stray_fiber (void)
{
  start_fiber (finish_fiber + 1);
}

/* A new thread's stack has pages that were never touched. */
static KEEP void *
work_under_buffer (void *data)
{
  volatile char buffer[UNUSED_BUFFER_BYTES];

  buffer[0] = 1;
  work (data);
  sink += buffer[0];
  return data;
}

static KEEP void
run_untouched (void)
{
  pthread_t thread;

  if (pthread_create (&thread, NULL, work_under_buffer, NULL) == 0)
    pthread_join (thread, NULL);
}

static KEEP void
descend (int n_left) /* NOLINT(misc-no-recursion) */
{
  volatile char room[DEEP_FRAME_BYTES];

  room[0] = room[DEEP_FRAME_BYTES - 1] = 1;
  if (n_left > 1)
    descend (n_left - 1);
  else
    spin ();
  sink += room[0];
}

static KEEP void
run_deep (void)
{
  descend (DEEP_FRAMES);
  RETURN_HERE ();
}

static KEEP void
run_exec (void)
{
  /* vfork() has the oddest table in the C library. */
  const pid_t child = vfork ();

  if (child == 0)
    {
      execl ("/proc/self/exe", "stacks", "again", "100", NULL);
      _exit (1);
    }
  waitpid (child, NULL, 0);
}

/* One task makes all the execs, so that it lasts. */
static KEEP void
exec_again (long n_left)
{
  char count[24];

  snprintf (count, sizeof count, "%ld", n_left - 1);
  if (n_left > 0)
    execl ("/proc/self/exe", "stacks", "again", count, NULL);
}

typedef enum
{
  TOUR = 1 << 0,
  SHORT_TOUR = 1 << 1,
} Tours;

static const struct
{
  const char *name;
  void (*run) (void);
  Tours tours;
} cases[] = {
  { "library", run_library, TOUR },
  { "aligned", run_aligned, TOUR | SHORT_TOUR },
  { "vdso", run_vdso, TOUR | SHORT_TOUR },
  { "kernel", run_kernel, TOUR | SHORT_TOUR },
  { "signal", run_signal, TOUR | SHORT_TOUR },
  { "thread", run_thread, TOUR },
  { "generated", run_generated, 0 },
  { "signal-stack", run_signal_stack, 0 },
  { "deep", run_deep, 0 },
  { "exec", run_exec, 0 },
  { "coroutine", run_coroutine, 0 },
  { "fiber", run_fiber, 0 },
  { "bare-fiber", run_bare_fiber, 0 },
  { "stray-fiber", run_stray_fiber, 0 },
  { "untouched", run_untouched, 0 },
};

static KEEP void
repeat (void (*run) (void))
{
  /* The time of children does not count, so the case that has them ends by its rounds. */
  for (int round = 0; clock () < CLOCKS_PER_SEC / 3 && (run != run_exec || round < EXEC_ROUNDS); round++)
    run ();
  RETURN_HERE ();
}

int
main (int argc, char **argv)
{
  const Tours tour = argc < 2                              ? 0
                     : strcmp (argv[1], "tour") == 0       ? TOUR
                     : strcmp (argv[1], "short-tour") == 0 ? SHORT_TOUR
                                                           : 0;

  if (argc > 2 && strcmp (argv[1], "again") == 0)
    exec_again (strtol (argv[2], NULL, 10));
  if (tour != 0)
    {
      n_turns = 2;
      thread_life_ns = 0;
      __asm__ volatile("int3");
    }
  for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
    if (cases[i].tours & tour)
      cases[i].run ();
    else if (strcmp (argv[1], cases[i].name) == 0)
      repeat (cases[i].run);
  return 0;
}

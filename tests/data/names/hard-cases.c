/* Does to its own address space what makes names hard to get right. It is built with -DWORK=NAME,
 * so that each build burns its time under another name. Usage: hard-cases CASE [ARGUMENT...] */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE (name)

/* GNU ld gives one build id to files that differ only in the names of their symbols. */
const char build_name[] = TEXT_OF (WORK);

typedef void (*Work) (void);

enum
{
  PAGE = 4096,
  BURN_MS = 100,
  PATIENCE_MS = 30000,
};

/* These two have a page each and refer to nothing, so they run wherever they are mapped. */
__attribute__ ((aligned (PAGE))) void
WORK (void)
{
  for (volatile int i = 0; i < 100000; i++)
    ;
}

__attribute__ ((aligned (PAGE))) void
next_page (void)
{
  for (volatile int i = 0; i < 100000; i++)
    ;
}

static void
check (int condition, const char *what)
{
  if (!condition)
    {
      perror (what);
      exit (1);
    }
}

/* For so much CPU time, or until the test has seen enough and makes the file "stop". */
static void
burn (Work work, long ms)
{
  for (const clock_t end = clock () + ms * (CLOCKS_PER_SEC / 1000);
       clock () < end && access ("stop", F_OK) != 0;)
    work ();
}

static void
before (Work work)
{
  burn (work, BURN_MS);
}

static void
after (Work work)
{
  burn (work, BURN_MS);
}

/* LIBRARY FUNCTION LIBRARY FUNCTION */
static void
reload (char **arguments)
{
  void *library = dlopen (arguments[0], RTLD_NOW);
  const Work first = (Work) dlsym (library, arguments[1]);

  before (first);
  dlclose (library);
  check ((Work) dlsym (dlopen (arguments[2], RTLD_NOW), arguments[3]) == first, "the same address");
  after (first);
}

/* LIBRARY LIBRARY OFFSET: the second's WORK is laid over the first's. */
static void
overlay (char **arguments)
{
  const long offset = atol (arguments[2]);
  char *code =
      mmap (NULL, offset + 2 * PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open (arguments[0], O_RDONLY), 0);

  before ((Work) (code + offset));
  check (mmap (code + offset, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
               open (arguments[1], O_RDONLY), offset) != MAP_FAILED,
         "mmap");
  after ((Work) (code + offset));
  after ((Work) (code + offset + PAGE));
}

/* PROGRAM: a child that never execs, then that program with the child's pid. */
static void
reuse_pid (char **arguments)
{
  pid_t pid = fork ();

  if (pid == 0)
    {
      before (WORK);
      _exit (0);
    }
  wait (NULL);

  struct clone_args same_pid = { .exit_signal = SIGCHLD, .set_tid = (uintptr_t) &pid, .set_tid_size = 1 };
  const long second = syscall (SYS_clone3, &same_pid, sizeof same_pid);

  if (second == 0)
    execv (arguments[0], arguments);
  check (second == pid, "clone3");
  wait (NULL);
}

/* A copy of WORK, as a JIT would make it. */
static Work
generate (void)
{
  void *code = mmap (NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  return (Work) memcpy (code, WORK, PAGE);
}

static void
announce (Work code, const char *name)
{
  char path[64];

  sprintf (path, "/tmp/perf-%d.map", getpid ());

  FILE *map = fopen (path, "a");

  fprintf (map, "%lx %x %s\n", (unsigned long) code, PAGE, name);
  fclose (map);
}

/* Goes on once the test has seen the first name. A child runs the old code after its parent has replaced it.
 */
static void
reuse_code (void)
{
  const Work code = generate ();
  int replaced[2];

  announce (code, "first");
  burn (code, PATIENCE_MS);
  unlink ("stop");
  before (code);
  check (pipe (replaced) == 0, "pipe");

  const pid_t child = fork ();

  burn (WORK, BURN_MS); /* a file's time may lag by a tick */
  if (child != 0)
    announce (code, "second");
  close (replaced[1]);
  check (read (replaced[0], replaced, 1) == 0, "read");
  if (child == 0)
    prctl (PR_SET_NAME, "child");
  after (code);
  wait (NULL);
}

/* Copies a page of text to anonymous memory at the same address, as loaders do for huge pages. */
static void
move_text (Work work)
{
  char copy[PAGE];

  memcpy (copy, work, PAGE);
  check (mmap (work, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == work,
         "mmap");
  memcpy (work, copy, PAGE);
  check (mprotect (work, PAGE, PROT_READ | PROT_EXEC) == 0, "mprotect");
  close (creat ("moved", 0600));
}

/* LIBRARY FUNCTION: generated code takes the place of the closed library's. */
static void
generate_over (char **arguments)
{
  void *library = dlopen (arguments[0], RTLD_NOW);
  const Work work = (Work) dlsym (library, arguments[1]);

  dlclose (library);
  check (mmap (work, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == work,
         "the same address");
  announce (memcpy (work, WORK, PAGE), "generated");
  burn (work, PATIENCE_MS);
}

static void *
outlive (void *main_thread)
{
  pthread_join ((pthread_t) main_thread, NULL);
  close (creat ("orphaned", 0600));
  burn (WORK, PATIENCE_MS);
  return NULL;
}

int
main (int argc, char **argv)
{
  const char *name = argc > 1 ? argv[1] : "";
  pthread_t thread;

  if (strcmp (name, "brief") == 0)
    burn (WORK, 5);
  else if (strcmp (name, "reload") == 0)
    reload (argv + 2);
  else if (strcmp (name, "overlay") == 0)
    overlay (argv + 2);
  else if (strcmp (name, "reuse-pid") == 0)
    reuse_pid (argv + 2);
  else if (strcmp (name, "reuse-code") == 0)
    reuse_code ();
  else if (strcmp (name, "generate-over") == 0)
    generate_over (argv + 2);
  else if (strcmp (name, "move-text") == 0)
    {
      const Work work = argc > 2 ? (Work) dlsym (dlopen (argv[2], RTLD_NOW), argv[3]) : WORK;

      move_text (work);
      burn (work, argc > 2 ? PATIENCE_MS : BURN_MS);
    }
  else if (strcmp (name, "exec") == 0)
    {
      before (WORK);
      check (execv (argv[2], argv + 2) == 0, "execv");
    }
  else if (strcmp (name, "fork") == 0)
    {
      if (fork () == 0)
        after (WORK);
      wait (NULL);
    }
  else if (strcmp (name, "replace") == 0)
    {
      check ((argc > 2 ? rename (argv[2], argv[0]) : unlink (argv[0])) == 0, "replacing the program");
      burn (WORK, PATIENCE_MS);
    }
  else if (strcmp (name, "linger") == 0)
    burn (WORK, PATIENCE_MS);
  else if (strcmp (name, "orphan") == 0)
    {
      pthread_create (&thread, NULL, outlive, (void *) pthread_self ());
      pthread_exit (NULL);
    }
  else
    after (WORK);
  return 0;
}

/* A program that is instrumented with Sysprof's own library.
 * Usage: producer ring|trace|unwind|outlive|scribble|flood NAME COUNT
 *
 *   ring      two threads each write COUNT marks, a log line and a counter to SYSPROF_CONTROL_FD
 *   trace     writes the same once, and COUNT samples in a JIT function, to SYSPROF_TRACE_FD
 *   unwind    as an external unwinder, writes a process, its map and COUNT samples to standard output
 *   outlive   makes the file NAME.ready, waits for NAME.go, writes in both ways, and makes NAME.done
 *   scribble  takes COUNT rings and damages each in another way
 *   flood     writes marks to standard output until that fails */
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sysprof-capture.h>
#include <unistd.h>

#define NOW SYSPROF_CAPTURE_CURRENT_TIME

enum
{
  LEVEL_WARNING = 16,
  SMALL_BUFFER_BYTES = 4096, /* it overflows, which sends samples ahead of their JIT names */
  FOREIGN_PID = 5000000,     /* above any real one */
};

static const char *name;
static int count;

static SysprofCaptureCounter
make_counter (unsigned int id, const char *suffix)
{
  SysprofCaptureCounter counter = { .category = "test", .id = id, .type = SYSPROF_CAPTURE_COUNTER_INT64 };

  snprintf (counter.name, sizeof counter.name, "%s%s", name, suffix);
  return counter;
}

static void *
write_to_ring (void *suffix)
{
  const unsigned int id = sysprof_collector_request_counters (1);
  const SysprofCaptureCounter counter = make_counter (id, suffix);

  sysprof_collector_define_counters (&counter, 1);
  for (int i = 0; i < count; i++)
    {
      sysprof_collector_mark (NOW, 1000, "test", name, "a mark");
      if (i % 1000 == 999)
        usleep (20000);
    }
  sysprof_collector_log (LEVEL_WARNING, "test", name);
  sysprof_collector_set_counters (&id, &(SysprofCaptureCounterValue){ .v64 = count + (int) strlen (suffix) },
                                  1);
  return NULL;
}

static void
run_ring (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, write_to_ring, "-thread");
  write_to_ring ("");
  pthread_join (thread, NULL);
}

/* The library writes a JIT map in two calls, and another process's write between them would tear it. So the
 * producers take turns, of which each has several. */
static void
take_turn (void)
{
  const char *number = getenv ("SYSPROF_TRACE_FD");
  const int fd = number != NULL ? (int) strtol (number, NULL, 10) : -1;

  fcntl (fd, F_SETLK, &(struct flock){ .l_type = F_UNLCK });
  sched_yield ();
  fcntl (fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK });
}

static void
run_trace (void)
{
  take_turn ();

  SysprofCaptureWriter *writer = sysprof_capture_writer_new_from_env (SMALL_BUFFER_BYTES);
  const int32_t pid = getpid ();

  if (writer == NULL)
    return;

  const unsigned int id = sysprof_capture_writer_request_counter (writer, 1);
  const SysprofCaptureCounter counter = make_counter (id, "");
  const SysprofCaptureAddress function = sysprof_capture_writer_add_jitmap (writer, name);

  take_turn ();
  sysprof_capture_writer_define_counters (writer, NOW, -1, pid, &counter, 1);
  if (count < 100)
    sysprof_capture_writer_flush (writer);
  take_turn ();
  for (int i = 0; i < count; i++)
    {
      sysprof_capture_writer_add_mark (writer, NOW, -1, pid, 1000, "test", name, "a mark");
      sysprof_capture_writer_add_sample (writer, NOW, -1, pid, pid, &function, 1);
    }
  sysprof_capture_writer_add_log (writer, NOW, -1, pid, LEVEL_WARNING, "test", name);
  sysprof_capture_writer_set_counters (writer, NOW, -1, pid, &id,
                                       &(SysprofCaptureCounterValue){ .v64 = count }, 1);
  sysprof_capture_writer_unref (writer);
}

static int
add_own_code (struct dl_phdr_info *object, __attribute__ ((unused)) size_t size, void *writer)
{
  char *path = realpath ("/proc/self/exe", NULL);

  for (const ElfW (Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD && part->p_flags & PF_X)
      sysprof_capture_writer_add_map (writer, NOW, -1, FOREIGN_PID, object->dlpi_addr + part->p_vaddr,
                                      object->dlpi_addr + part->p_vaddr + part->p_memsz, part->p_offset, 0,
                                      path);
  free (path);
  return 1;
}

static void
run_unwind (void)
{
  SysprofCaptureWriter *writer = sysprof_capture_writer_new_from_fd (STDOUT_FILENO, SMALL_BUFFER_BYTES);
  const SysprofCaptureAddress stack[] = { sysprof_capture_writer_add_jitmap (writer, name),
                                          (uintptr_t) run_unwind + 1 };

  sysprof_capture_writer_add_process (writer, NOW, -1, FOREIGN_PID, "/usr/bin/target --fast");
  dl_iterate_phdr (add_own_code, writer);
  for (int i = 0; i < count; i++)
    sysprof_capture_writer_add_sample (writer, NOW, 0, FOREIGN_PID, FOREIGN_PID, stack, 2);
  sysprof_capture_writer_unref (writer);
}

static const char *
name_with (const char *ending)
{
  static char path[256];

  snprintf (path, sizeof path, "%s.%s", name, ending);
  return path;
}

static void
run_outlive (void)
{
  sysprof_collector_mark (NOW, 0, "test", "early", "");
  close (creat (name_with ("ready"), 0600));
  while (access (name_with ("go"), F_OK) != 0)
    usleep (10000);
  run_ring ();
  run_trace ();
  close (creat (name_with ("done"), 0600));
}

static int
ask_for_ring (void)
{
  const char *number = getenv ("SYSPROF_CONTROL_FD");
  const int control = number != NULL ? (int) strtol (number, NULL, 10) : -1;
  _Alignas(struct cmsghdr) char rights[CMSG_SPACE (sizeof (int))];
  struct msghdr message = {
    .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
    .msg_iovlen = 1,
    .msg_control = rights,
    .msg_controllen = sizeof rights,
  };
  int fd;

  /* In pieces, and after something that is no request. */
  if (write (control, "CrCreat", 7) != 7 || write (control, "Ring", 5) != 5 ||
      recvmsg (control, &message, 0) != 1 || CMSG_FIRSTHDR (&message) == NULL)
    exit (1);
  memcpy (&fd, CMSG_DATA (CMSG_FIRSTHDR (&message)), sizeof fd);
  return fd;
}

static void
run_scribble (void)
{
  for (int i = 0; i < count; i++)
    {
      const int fd = ask_for_ring ();
      const size_t size = (size_t) lseek (fd, 0, SEEK_END);
      uint32_t *words = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

      if (words == MAP_FAILED || ftruncate (fd, 0) == 0)
        exit (1);
      for (size_t at = 2; at < 20000; at++)
        words[at] = (uint32_t) random ();
      words[0] = (uint32_t) random ();
      words[1] = i == 0 ? UINT32_MAX : (uint32_t) random () % 60000;
      munmap (words, size);
      close (fd);
    }
}

static void
run_flood (void)
{
  SysprofCaptureWriter *writer = sysprof_capture_writer_new_from_fd (STDOUT_FILENO, 0);

  while (sysprof_capture_writer_add_mark (writer, NOW, -1, getpid (), 0, "test", name, ""))
    ;
  sysprof_capture_writer_unref (writer);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    void (*run) (void);
  } modes[] = { { "ring", run_ring },       { "trace", run_trace },       { "unwind", run_unwind },
                { "outlive", run_outlive }, { "scribble", run_scribble }, { "flood", run_flood } };

  sysprof_clock_init ();
  for (size_t i = 0; argc == 4 && i < sizeof modes / sizeof modes[0]; i++)
    if (strcmp (argv[1], modes[i].name) == 0)
      {
        name = argv[2];
        count = (int) strtol (argv[3], NULL, 10);
        modes[i].run ();
        return 0;
      }
  fputs ("Usage: producer ring|trace|unwind|outlive|scribble|flood NAME COUNT\n", stderr);
  return 2;
}

/* Makes known file calls in its working directory. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__ ((noinline))

/* Without eBPF, the profiler is sure to see only the paths that lie on the stack. */
#define ON_STACK(text) ((char[]){ text })

static char bytes[4096];

static int
must (long result)
{
  if (result < 0)
    {
      perror ("files");
      exit (EXIT_FAILURE);
    }
  return (int) result;
}

static int
create (const char *name)
{
  return must (open (name, O_RDWR | O_CREAT, 0640));
}

/* 7 calls and 1,500 bytes. */
static NOINLINE void
write_every_way (void)
{
  const int fd = create (ON_STACK ("data"));

  must (write (fd, bytes, 100));
  must (pwrite (fd, bytes, 200, 100));
  must (writev (fd, (struct iovec[]){ { bytes, 100 }, { bytes, 200 } }, 2));
  must (pwritev (fd, &(struct iovec){ bytes, 400 }, 1, 400));
  must (pwritev2 (fd, &(struct iovec){ bytes, 500 }, 1, 800, 0));
  close (fd);
}

/* 8 calls, of which one fails, and 1,400 bytes. */
static NOINLINE void
read_every_way (void)
{
  const struct open_how how = { .flags = O_RDONLY | O_NOFOLLOW };
  const int fd = must (syscall (SYS_openat2, AT_FDCWD, ON_STACK ("data"), &how, sizeof how));

  must (read (fd, bytes, 10));
  must (pread (fd, bytes, 20, 7));
  must (readv (fd, &(struct iovec){ bytes, 30 }, 1));
  must (preadv (fd, &(struct iovec){ bytes, 40 }, 1, 9));
  must (preadv2 (fd, &(struct iovec){ bytes, sizeof bytes }, 1, 0, 0));
  must (-1 - write (fd, bytes, 1));
  close (fd);
}

static NOINLINE void
fail_to_open (void)
{
  char name[32];

  snprintf (name, sizeof name, "missing-%s", "on-stack");
  must (-1 - open (name, O_RDONLY));
  must (-1 - open ("missing-constant", O_RDONLY));
}

/* The file "missing-N" is tried N % 3 + 1 times, by a name that is not on the stack and is wiped at once.
 * Half of the tries are by openat2(), whose path no tracepoint copies. */
static NOINLINE void
miss_many (long n_files)
{
  const struct open_how how = { .flags = O_RDONLY };
  static char name[32];

  for (long i = 1; i <= n_files; i++)
    for (long j = 0; j <= i % 3; j++)
      {
        snprintf (name, sizeof name, "missing-%ld", i);
        must (-1 -
              (i % 2 == 0 ? open (name, O_RDONLY) : syscall (SYS_openat2, AT_FDCWD, name, &how, sizeof how)));
        *(volatile char *) name = 'X';
      }
}

/* The file "N" gets N bytes. All share a descriptor and, off the stack, the memory for their names. */
static NOINLINE void
touch_many (long n_files)
{
  static char name[32];

  for (long i = 1; i <= n_files; i++)
    {
      snprintf (name, sizeof name, "%ld", i);

      const int fd = create (name);

      must (write (fd, bytes, (size_t) i));
      close (fd);
    }
}

/* Only a write of 1 byte goes to "a", of 2 to "b", of 3 to "sub/c", and of 9 to a socket. */
static NOINLINE void
juggle (const char *program)
{
  const int a = create (ON_STACK ("a"));
  const int b = create (ON_STACK ("b"));
  int pair[2];

  must (write (must (dup (a)), bytes, 1));
  must (write (must (fcntl (b, F_DUPFD, 50)), bytes, 2));
  must (write (must (dup2 (a, 50)), bytes, 1));
  if (must (fork ()) == 0)
    {
      must (write (b, bytes, 2));
      must (write (must (dup2 (a, b)), bytes, 1));
      _exit (EXIT_SUCCESS);
    }
  wait (NULL);
  must (write (b, bytes, 2));

  must (syscall (SYS_close_range, a, b, 0));
  must (socketpair (AF_UNIX, SOCK_STREAM, 0, pair));
  must (write (pair[0], bytes, 9));

  must (mkdir (ON_STACK ("sub"), 0700));
  must (chdir ("sub"));
  must (write (must (open (ON_STACK ("c"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)), bytes, 3));
  must (execl (program, program, "juggle-on", NULL));
}

/* The first socket gets the descriptor that the exec has closed. */
static NOINLINE void
juggle_on (void)
{
  int pair[2];

  must (socketpair (AF_UNIX, SOCK_STREAM, 0, pair));
  must (write (pair[0], bytes, 9));
  must (write (50, bytes, 1));
}

static void
close_through_ring (int fd)
{
  struct io_uring_params layout = { 0 };
  const int ring = must (syscall (SYS_io_uring_setup, 1, &layout));
  char *queue = mmap (NULL, layout.sq_off.array + sizeof (uint32_t), PROT_WRITE, MAP_SHARED, ring, 0);
  struct io_uring_sqe *entry = mmap (NULL, sizeof *entry, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

  *entry = (struct io_uring_sqe){ .opcode = IORING_OP_CLOSE, .fd = fd };
  __atomic_store_n ((uint32_t *) (void *) (queue + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
  must (syscall (SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

static void
write_to_socket_at (int fd)
{
  int pair[2];

  must (socketpair (AF_UNIX, SOCK_STREAM, 0, pair));
  must (pair[0] == fd ? write (fd, bytes, 9) : -1);
}

/* "a" gets 1 byte. Then its descriptor is closed behind the back of the process that writes to it next. */
static NOINLINE void
close_unseen (const char *way)
{
  const uint64_t sharing[8] = { CLONE_FILES, [4] = SIGCHLD }; /* a `struct clone_args` */
  const int fd = create (ON_STACK ("a"));
  int gate[2];

  must (write (fd, bytes, 1));
  if (strcmp (way, "ring") == 0)
    {
      close_through_ring (fd);
      write_to_socket_at (fd);
      return;
    }

  must (pipe (gate));

  const int child = must (syscall (SYS_clone3, sharing, sizeof sharing));

  if ((child == 0) == (strcmp (way, "child") == 0))
    {
      close (fd);
      must (write (gate[1], bytes, 1));
    }
  else
    {
      must (read (gate[0], bytes, 1));
      write_to_socket_at (fd);
    }
  if (child != 0)
    wait (NULL);
}

static NOINLINE void
flood (long n_calls)
{
  const int fd = must (open (ON_STACK ("/dev/zero"), O_RDONLY));

  for (long i = 0; i < n_calls; i++)
    must (read (fd, bytes, 3));
  close (fd);
}

/* 12 recorded calls on "log". */
static NOINLINE void
sync_every_way (void)
{
  const int fd = create (ON_STACK ("log"));
  void *pages = mmap (NULL, sizeof bytes, PROT_WRITE, MAP_SHARED, fd, 0);

  must (write (fd, bytes, sizeof bytes));
  must (fsync (fd));
  must (fdatasync (fd));
  must (sync_file_range (fd, 100, 200, SYNC_FILE_RANGE_WRITE));
  must (msync (pages, sizeof bytes, MS_SYNC));
  must (fallocate (fd, 0, 10, 8000));
  must (ftruncate (fd, 5000));
  must (-posix_fadvise (fd, 0, 300, POSIX_FADV_WILLNEED));
  must (readahead (fd, 0, 100));
  must (flock (fd, LOCK_EX));
  must (fcntl (fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK }));
  must (fcntl (fd, F_GETFL));

  /* A real one would wait for the files of every other program. */
  must (-1 - syncfs (-1));
}

static NOINLINE void
copy_every_way (void)
{
  const int source = create (ON_STACK ("source"));
  const int target = create (ON_STACK ("target"));
  int ends[2];

  must (pipe (ends));
  must (pwrite (source, bytes, 1000, 0));
  must (sendfile (target, source, NULL, 100));
  must (copy_file_range (source, NULL, target, NULL, 200, 0));
  must (splice (source, NULL, ends[1], NULL, 400, 0));
  must (splice (ends[0], NULL, target, NULL, 400, 0));
}

static NOINLINE void
talk (void)
{
  struct msghdr message = { .msg_iov = &(struct iovec){ bytes, 200 }, .msg_iovlen = 1 };
  int ends[2];

  must (socketpair (AF_UNIX, SOCK_DGRAM, 0, ends));
  must (send (ends[0], bytes, 100, 0));
  must (sendmsg (ends[0], &message, 0));
  must (recv (ends[1], bytes, sizeof bytes, MSG_PEEK));
  must (recv (ends[1], bytes, sizeof bytes, 0));
  must (recvmsg (ends[1], &message, 0));
}

static NOINLINE void
tidy (void)
{
  char on_stack[] = "sub/new";

  must (mkdir (ON_STACK ("sub"), 0700));

  const int directory = must (open (ON_STACK ("sub"), O_RDONLY | O_DIRECTORY));

  create (ON_STACK ("sub/old"));
  must (rename (ON_STACK ("sub/old"), on_stack));
  must (syscall (SYS_getdents64, directory, bytes, sizeof bytes));
  must (-1 - rmdir (ON_STACK ("sub")));
  must (truncate (on_stack, 10));
  must (unlinkat (directory, ON_STACK ("new"), 0));
  must (-1 - unlink (on_stack));
  must (fsync (directory));
}

int
main (int argc, char **argv)
{
  const char *mode = argc > 1 ? argv[1] : "";
  const long count = argc > 2 ? strtol (argv[2], NULL, 10) : 0;

  if (strcmp (mode, "many") == 0)
    touch_many (count);
  else if (strcmp (mode, "miss") == 0)
    miss_many (count);
  else if (strcmp (mode, "flood") == 0)
    flood (count);
  else if (strcmp (mode, "close-by") == 0 && argc > 2)
    close_unseen (argv[2]);
  else if (strcmp (mode, "sync") == 0)
    sync_every_way ();
  else if (strcmp (mode, "copy") == 0)
    copy_every_way ();
  else if (strcmp (mode, "talk") == 0)
    talk ();
  else if (strcmp (mode, "tidy") == 0)
    tidy ();
  else if (strcmp (mode, "juggle") == 0)
    juggle ("/proc/self/exe");
  else if (strcmp (mode, "juggle-on") == 0)
    juggle_on ();
  else
    {
      write_every_way ();
      read_every_way ();
      fail_to_open ();
    }
  return EXIT_SUCCESS;
}

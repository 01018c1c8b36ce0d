/* Makes file calls whose names are hard to get right, and prints a line for each: the call, the name, and the
 * result, or for a page fault the offset. It needs root, and works in its working directory. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define NOINLINE __attribute__ ((noinline))

static char bytes[4096];
static char here[PATH_MAX];

static int
must (long result)
{
  if (result < 0)
    {
      perror ("file-names");
      exit (EXIT_FAILURE);
    }
  return (int) result;
}

static int
create (const char *name)
{
  return must (open (name, O_RDWR | O_CREAT, 0600));
}

static const char *
name_in_proc (int fd)
{
  static char name[PATH_MAX];
  char link[64];

  snprintf (link, sizeof link, "/proc/thread-self/fd/%d", fd);
  name[must (readlink (link, name, sizeof name - 1))] = '\0';
  return name;
}

/* No two of these have the same size, so no line can stand for another. */
static size_t
next_size (void)
{
  static size_t size;

  return ++size;
}

static void
write_as (int fd, const char *name)
{
  printf ("write %s %d\n", name, must (write (fd, bytes, next_size ())));
}

static void
write_as_in_proc (int fd)
{
  write_as (fd, name_in_proc (fd));
}

static void *
write_with_own_table (void *fd)
{
  must (unshare (CLONE_FILES));
  write_as_in_proc (must (dup2 (create ("unshared"), *(int *) fd)));
  return NULL;
}

static void
move_files (void)
{
  pthread_t thread;

  must (mkdir ("before", 0700));

  int fd = create ("before/first");

  write_as_in_proc (fd);
  must (rename ("before/first", "before/a second name, too long to be kept in the dentry itself"));
  write_as_in_proc (fd);
  must (rename ("before", "after"));
  write_as_in_proc (fd);
  pthread_create (&thread, NULL, write_with_own_table, &fd);
  pthread_join (thread, NULL);
  write_as_in_proc (fd);
  must (unlink (name_in_proc (fd)));
  write_as_in_proc (fd);
  printf ("close %s 0\n", name_in_proc (fd));
  close (fd);
  write_as_in_proc (create ("reused"));
}

typedef struct
{
  int ends[2];
  pid_t reader;
} Pipe;

static void *
replace_while_read (void *data)
{
  const Pipe *pipe = data;
  char path[64];
  char call[16] = "";

  snprintf (path, sizeof path, "/proc/self/task/%d/syscall", pipe->reader);

  const int fd = must (open (path, O_RDONLY));

  while (must (pread (fd, call, sizeof call - 1, 0)) == 0 || strtol (call, NULL, 10) != SYS_readv)
    sched_yield ();
  must (dup2 (create ("replacement"), pipe->ends[0]));
  must (write (pipe->ends[1], bytes, 77));
  return NULL;
}

static void
lose_descriptor (void)
{
  Pipe shared = { .reader = gettid () };
  char received[100];
  pthread_t thread;

  must (pipe (shared.ends));
  pthread_create (&thread, NULL, replace_while_read, &shared);
  printf ("readv ? %d\n", must (readv (shared.ends[0], &(struct iovec){ received, sizeof received }, 1)));
  pthread_join (thread, NULL);
}

static void
use_files_without_paths (void)
{
  const int counter = must (eventfd (1, 0));
  const int process = must (syscall (SYS_pidfd_open, getpid (), 0));
  int ends[2];

  must (pipe (ends));
  write_as_in_proc (ends[1]);
  write_as_in_proc (must (memfd_create ("memory", 0)));
  printf ("read %s %d\n", name_in_proc (counter), must (read (counter, bytes, 8)));
  printf ("close %s 0\n", name_in_proc (process));
  close (process);
}

/* The last path is in a page that the program has not touched. */
static void
give_paths (void)
{
  const int directory = must (open ("after", O_RDONLY));
  const int text = create ("text");

  must (write (text, "untouched", sizeof "untouched"));
  must (-1 - unlinkat (directory, "./absent", 0));
  must (-1 - open ("/no/such/file", O_RDONLY));
  must (-1 - open (mmap (NULL, 1, PROT_READ, MAP_PRIVATE, text, 0), O_RDONLY));
  printf ("unlink %s/after/absent %d\nopen /no/such/file %d\nopen %s/untouched %d\n", here, -ENOENT, -ENOENT,
          here, -ENOENT);
}

/* Each level adds 201 bytes to the path. */
static void
go_deep (void)
{
  char name[201] = { 0 };

  memset (name, 'd', sizeof name - 1);
  for (int depth = 1; depth <= 16; depth++)
    {
      must (mkdir (name, 0700));
      must (chdir (name));
      if (depth == 12)
        write_as_in_proc (create ("deep"));
    }
  write_as (create ("too-deep"), "?");
}

static void
cross_mounts (void)
{
  must (unshare (CLONE_NEWNS));
  must (mount (NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
  must (mount ("none", "after", "tmpfs", 0, NULL));
  must (mkdir ("after/inner", 0700));
  must (mkdir ("bound", 0700));
  must (mount ("after/inner", "bound", NULL, MS_BIND, NULL));

  const int bound = create ("bound/file");
  const int inner = create ("after/inner/file");

  write_as_in_proc (bound);
  write_as_in_proc (inner);
  must (umount2 ("bound", MNT_DETACH));
  write_as (bound, "?");
  must (chdir ("after"));
  go_deep ();
  must (chdir (here));
  must (chroot ("after"));
  write_as (inner, "/inner/file");
}

/* Sockets */

typedef struct
{
  union
  {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
  };
  socklen_t size;
  char name[128];
} Address;

/* The loopback interface of a network of our own, where every port is free. */
static void
enter_network (void)
{
  must (unshare (CLONE_NEWNET));
  must (ioctl (must (socket (AF_INET, SOCK_DGRAM, 0)), SIOCSIFFLAGS,
               &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
}

static Address
make_address (int family, const char *protocol, uint16_t port)
{
  Address address = { .v4 = { AF_INET, htons (port), { htonl (INADDR_LOOPBACK) } },
                      .size = sizeof address.v4 };

  if (family == AF_INET6)
    address =
        (Address){ .v6 = { AF_INET6, htons (port), 0, IN6ADDR_LOOPBACK_INIT, 0 }, .size = sizeof address.v6 };
  snprintf (address.name, sizeof address.name, "%s:%s:%u", protocol,
            family == AF_INET6 ? "[::1]" : "127.0.0.1", port);
  return address;
}

static int
bind_socket (const Address *address, int type)
{
  const int fd = must (socket (address->any.sa_family, type, 0));

  must (bind (fd, &address->any, address->size));
  return fd;
}

/* `client` may be NULL, for one without a name. */
static void
talk_in_stream (const Address *server, const Address *client)
{
  const int listener = bind_socket (server, SOCK_STREAM);
  const int near = client != NULL ? bind_socket (client, SOCK_STREAM)
                                  : must (socket (server->any.sa_family, SOCK_STREAM, 0));
  const char *client_name = (client != NULL ? client : server)->name;

  must (listen (listener, 1));
  printf ("connect %s %d\n", server->name, must (connect (near, &server->any, server->size)));

  const int far = must (accept (listener, NULL, NULL));

  printf ("accept %s %d\n", client_name, far);
  write_as (near, server->name);
  printf ("recv %s %d\n", client_name, must (recv (far, bytes, sizeof bytes, 0)));

  /* TCP ignores this address. */
  if (client != NULL)
    printf ("send %s %d\n", server->name,
            must (sendto (near, bytes, next_size (), 0, &client->any, client->size)));
}

static void
talk_in_datagrams (const Address *server, const Address *client)
{
  const int far = bind_socket (server, SOCK_DGRAM);
  const int near = bind_socket (client, SOCK_DGRAM);
  Address from = *server;
  struct msghdr message = { &from.any, from.size, &(struct iovec){ bytes, next_size () }, .msg_iovlen = 1 };

  printf ("send %s %d\n", server->name, must (sendmsg (near, &message, 0)));
  printf ("recv %s %d\n", client->name, must (recvmsg (far, &message, 0)));
  for (int i = 0; i < 2; i++)
    printf ("send %s %d\n", server->name,
            must (sendto (near, bytes, next_size (), 0, &server->any, server->size)));
  from = *server;
  printf ("recv %s %d\n", client->name, must (recvfrom (far, bytes, sizeof bytes, 0, &from.any, &from.size)));

  /* There is room for the family and half of the port. */
  from.size = 3;
  printf ("recv %s %d\n", name_in_proc (far),
          must (recvfrom (far, bytes, sizeof bytes, 0, &from.any, &from.size)));
}

static void
use_sockets (void)
{
  static const int families[] = { AF_INET, AF_INET6 };
  const Address path = { .local = { AF_UNIX, "door" }, .size = sizeof path.local, .name = "unix:door" };
  const Address abstract = { .local = { AF_UNIX, "\0hidden" },
                             .size = offsetof (struct sockaddr_un, sun_path) + 7,
                             .name = "unix:@hidden" };
  const Address closed = make_address (AF_INET, "tcp", 9);
  int pair[2];

  enter_network ();
  for (size_t i = 0; i < 2; i++)
    {
      const Address ends[] = { make_address (families[i], "tcp", 7001),
                               make_address (families[i], "tcp", 7002),
                               make_address (families[i], "udp", 7003),
                               make_address (families[i], "udp", 7004) };

      talk_in_stream (&ends[0], &ends[1]);
      talk_in_datagrams (&ends[2], &ends[3]);
    }
  talk_in_stream (&path, NULL);
  talk_in_stream (&abstract, NULL);
  must (-1 - connect (must (socket (AF_INET, SOCK_STREAM, 0)), &closed.any, closed.size));
  printf ("connect %s %d\n", closed.name, -ECONNREFUSED);
  must (socketpair (AF_UNIX, SOCK_STREAM, 0, pair));
  write_as_in_proc (pair[0]);
}

/* Page faults */

static volatile char *
map (size_t size, int flags, int fd, off_t offset)
{
  void *pages = mmap (NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);

  must (pages != MAP_FAILED ? 0 : -1);
  return pages;
}

static NOINLINE void
touch_file (volatile char *byte)
{
  *byte = 1;
}

static NOINLINE void
touch_memory (volatile char *byte)
{
  *byte = 2;
}

/* The file's pages are too far apart for one fault to map two of them. */
static void
fault (void)
{
  const size_t step = 4 << 20;
  const int fd = create ("mapped");

  must (ftruncate (fd, (off_t) (3 * step)));

  volatile char *shared = map (2 * step, MAP_SHARED, fd, (off_t) step);
  volatile char *private = map (step, MAP_PRIVATE, fd, 0);

  /* Its own code must not fault later. */
  bytes[0] = *(const volatile char *) touch_memory;
  touch_file (shared + 5);
  touch_file (shared + step + 6);
  printf ("fault %s/mapped %zu\nfault %s/mapped %zu\n", here, step + 5, here, 2 * step + 6);
  printf ("msync %s/mapped %d\n", here, must (msync ((void *) shared, 1, MS_ASYNC)));
  printf ("fault %s/mapped %d\n", here, 7 + private[7]);
  touch_memory (private + 7);

  /* A file takes the place of anonymous memory. */
  volatile char *memory = map (step, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  touch_memory (memory);
  must (mmap ((void *) memory, step, PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED ? 0 : -1);
  touch_file (memory + 8);
  printf ("fault %s/mapped 8\n", here);
  touch_memory (map (step, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  touch_memory (map (step, MAP_PRIVATE, must (open ("/dev/zero", O_RDWR)), 0));
}

int
main (void)
{
  must (getcwd (here, sizeof here) != NULL ? 0 : -1);
  move_files ();
  lose_descriptor ();
  use_files_without_paths ();
  give_paths ();
  use_sockets ();
  fault ();
  cross_mounts ();
  return EXIT_SUCCESS;
}

#include "lib/capture/tracers/fd-lookups.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/capture/tracers/live-thread.h"
#include "lib/os/proc-text.h"
#include "lib/os/thread.h"

enum
{
  MAX_LISTED_FILES = 256, /* fewer if their numbers are long; the rest are looked up on first use */
  SHORT_ENTRY_BYTES = 24, /* in a directory, for a name of up to four digits */
  POST_BYTES = 256 << 10,
};

struct FdLookups
{
  bool is_proc_ours; /* false for another pid namespace's /proc: results are dropped */
  pthread_mutex_t lock;
  GByteArray *posted; /* each FdLookup is followed by its text, if its pointer is not NULL */

  /* Used by the thread that takes results */
  GByteArray *spare;
  GArray *fetched; /* of FdLookup, the latest first */
  int64_t fetched_ns;
};

FdLookups *
fd_lookups_new (void)
{
  FdLookups *self = g_new0 (FdLookups, 1);

  self->is_proc_ours = proc_has_our_pids ();
  pthread_mutex_init (&self->lock, NULL);
  self->posted = g_byte_array_sized_new (POST_BYTES);
  self->spare = g_byte_array_sized_new (POST_BYTES);
  self->fetched = g_array_new (FALSE, FALSE, sizeof (FdLookup));
  return self;
}

void
fd_lookups_free (FdLookups *self)
{
  FdLookup lookup;

  while (fd_lookups_take (self, INT64_MAX, &lookup))
    g_free (lookup.text);
  pthread_mutex_destroy (&self->lock);
  g_byte_array_unref (self->posted);
  g_byte_array_unref (self->spare);
  g_array_unref (self->fetched);
  g_free (self);
}

int64_t
fd_lookups_add (FdLookups *self, FdLookup lookup)
{
  if (!self->is_proc_ours)
    return 0;
  lookup.to_ns = clock_now_ns ();

  HOLD_LOCK (&self->lock);
  g_byte_array_append (self->posted, (const uint8_t *) &lookup, sizeof lookup);
  if (lookup.text != NULL)
    g_byte_array_append (self->posted, (const uint8_t *) lookup.text, (guint) strlen (lookup.text) + 1);
  return lookup.to_ns;
}

static bool
read_link (int32_t pid, int32_t tid, int32_t fd, char name[PATH_MAX])
{
  char path[64];

  if (fd == AT_FDCWD)
    g_snprintf (path, sizeof path, "/proc/%d/task/%d/cwd", pid, tid);
  else
    g_snprintf (path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, fd);
  return live_thread_read_link (path, name);
}

int64_t
fd_lookups_look_at_file (FdLookups *self, int32_t pid, int32_t tid, int32_t fd)
{
  char name[PATH_MAX];
  const FdLookup lookup = {
    .type = FD_LOOKUP_FILE, .pid = pid, .tid = tid, .fd = fd, .from_ns = clock_now_ns (), .text = name
  };

  if (read_link (pid, tid, fd, name) || (tid != pid && fd != AT_FDCWD && read_link (pid, pid, fd, name)))
    return fd_lookups_add (self, lookup);
  return 0;
}

/* opendir() would allocate. */
static void
look_at_descriptors (FdLookups *self, int32_t pid)
{
  char path[64];
  char entries[(MAX_LISTED_FILES + 2) * SHORT_ENTRY_BYTES]; /* with "." and ".." */

  g_snprintf (path, sizeof path, "/proc/%d/fd", pid);

  const int directory = open (path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

  if (directory < 0)
    return;

  const long size = syscall (SYS_getdents64, directory, entries, sizeof entries);
  uint16_t length = 0;

  close (directory);
  for (long at = 0; at < size; at += length)
    {
      const char *name = entries + at + offsetof (struct dirent64, d_name);

      memcpy (&length, entries + at + offsetof (struct dirent64, d_reclen), sizeof length);
      if (name[0] != '.')
        fd_lookups_look_at_file (self, pid, pid, (int32_t) g_ascii_strtoll (name, NULL, 10));
    }
}

void
fd_lookups_look_at_process (FdLookups *self, int32_t pid)
{
  look_at_descriptors (self, pid);
  fd_lookups_look_at_file (self, pid, pid, AT_FDCWD);
}

static int
compare_latest_first (gconstpointer first, gconstpointer second)
{
  const int64_t a = ((const FdLookup *) first)->to_ns;
  const int64_t b = ((const FdLookup *) second)->to_ns;

  return (a < b) - (a > b);
}

/* Threads doing lookups must not be kept waiting, so the lock is held only for this swap. */
static void
swap_posts (FdLookups *self)
{
  GByteArray *empty = self->spare;

  HOLD_LOCK (&self->lock);
  self->fetched_ns = clock_now_ns ();
  self->spare = self->posted;
  self->posted = empty;
}

static void
fetch (FdLookups *self)
{
  swap_posts (self);
  for (size_t at = 0; at < self->spare->len;)
    {
      FdLookup lookup;

      memcpy (&lookup, self->spare->data + at, sizeof lookup);
      at += sizeof lookup;
      if (lookup.text != NULL)
        {
          lookup.text = g_strdup ((const char *) self->spare->data + at);
          at += strlen (lookup.text) + 1;
        }
      g_array_append_val (self->fetched, lookup);
    }
  g_byte_array_set_size (self->spare, 0);
}

bool
fd_lookups_take (FdLookups *self, int64_t now_ns, FdLookup *lookup)
{
  GArray *fetched = self->fetched;

  if (now_ns >= self->fetched_ns)
    {
      const guint n_before = fetched->len;

      fetch (self);
      if (fetched->len > n_before)
        g_array_sort (fetched, compare_latest_first);
    }
  if (fetched->len == 0 || g_array_index (fetched, FdLookup, fetched->len - 1).to_ns > now_ns)
    return false;
  *lookup = g_array_index (fetched, FdLookup, fetched->len - 1);
  g_array_set_size (fetched, fetched->len - 1);
  return true;
}

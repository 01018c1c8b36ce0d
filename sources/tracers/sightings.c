#include "sources/tracers/sightings.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"

#define DELETED " (deleted)"

enum
{
  MAX_LISTED_FILES = 256,
};

struct Sightings
{
  pthread_mutex_t lock;
  GArray *posted; /* of Sighting */

  /* The taker's */
  GArray *fetched; /* the latest first */
  int64_t fetched_ns;
};

Sightings *
sightings_new (void)
{
  Sightings *self = g_new0 (Sightings, 1);

  pthread_mutex_init (&self->lock, NULL);
  self->posted = g_array_new (FALSE, FALSE, sizeof (Sighting));
  self->fetched = g_array_new (FALSE, FALSE, sizeof (Sighting));
  return self;
}

void
sightings_free (Sightings *self)
{
  Sighting sighting;

  while (sightings_take (self, INT64_MAX, &sighting))
    g_free (sighting.text);
  pthread_mutex_destroy (&self->lock);
  g_array_unref (self->posted);
  g_array_unref (self->fetched);
  g_free (self);
}

int64_t
sightings_add (Sightings *self, Sighting sighting)
{
  sighting.to_ns = clock_now_ns ();

  HOLD_LOCK (&self->lock);
  g_array_append_val (self->posted, sighting);
  return sighting.to_ns;
}

static char *
read_link (int32_t pid, int32_t tid, int32_t fd)
{
  char path[64];
  char name[PATH_MAX + 1];
  struct stat status;

  if (fd == AT_FDCWD)
    g_snprintf (path, sizeof path, "/proc/%d/task/%d/cwd", pid, tid);
  else
    g_snprintf (path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, tid, fd);

  const ssize_t length = readlink (path, name, PATH_MAX);

  if (length <= 0 || length == PATH_MAX)
    return NULL;
  name[length] = '\0';
  if (g_str_has_suffix (name, DELETED) && lstat (name, &status) != 0)
    name[length - (ssize_t) strlen (DELETED)] = '\0';
  return g_strdup (name);
}

int64_t
sightings_look_at_file (Sightings *self, int32_t pid, int32_t tid, int32_t fd)
{
  Sighting sighting = { .type = SIGHTING_FILE, .pid = pid, .tid = tid, .fd = fd, .from_ns = clock_now_ns () };

  sighting.text = read_link (pid, tid, fd);
  if (sighting.text == NULL && tid != pid && fd != AT_FDCWD)
    sighting.text = read_link (pid, pid, fd);
  return sighting.text != NULL ? sightings_add (self, sighting) : 0;
}

void
sightings_look_at_process (Sightings *self, int32_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GDir) directory = g_dir_open (path, 0, NULL);
  const char *name;

  for (int i = 0; directory != NULL && i < MAX_LISTED_FILES && (name = g_dir_read_name (directory)) != NULL;
       i++)
    sightings_look_at_file (self, pid, pid, (int32_t) g_ascii_strtoll (name, NULL, 10));
  sightings_look_at_file (self, pid, pid, AT_FDCWD);
}

static int
compare_latest_first (gconstpointer first, gconstpointer second)
{
  const int64_t a = ((const Sighting *) first)->to_ns;
  const int64_t b = ((const Sighting *) second)->to_ns;

  return (a < b) - (a > b);
}

static void
fetch (Sightings *self)
{
  HOLD_LOCK (&self->lock);

  self->fetched_ns = clock_now_ns ();
  g_array_append_vals (self->fetched, self->posted->data, self->posted->len);
  g_array_set_size (self->posted, 0);
}

bool
sightings_take (Sightings *self, int64_t now_ns, Sighting *sighting)
{
  GArray *fetched = self->fetched;

  if (now_ns >= self->fetched_ns)
    {
      const guint n_before = fetched->len;

      fetch (self);
      if (fetched->len > n_before)
        g_array_sort (fetched, compare_latest_first);
    }
  if (fetched->len == 0 || g_array_index (fetched, Sighting, fetched->len - 1).to_ns > now_ns)
    return false;
  *sighting = g_array_index (fetched, Sighting, fetched->len - 1);
  g_array_set_size (fetched, fetched->len - 1);
  return true;
}

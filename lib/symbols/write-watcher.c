#include "lib/symbols/write-watcher.h"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "lib/os/thread.h"

enum
{
  REST_MS = 1, /* between rounds of callbacks, to batch a burst of writes */
  EVENTS_PER_READ = 256,
};

typedef struct
{
  int id; /* inotify's, which is the same for the same file */
  gpointer data;
} Watch;

struct WriteWatcher
{
  WrittenFunc func;
  pthread_mutex_t lock; /* also held during callbacks */
  GArray *watches;
  int inotify_fd;
  Waker stopper;
  Worker *worker; /* or NULL */
};

WriteWatcher *
write_watcher_new (WrittenFunc func)
{
  WriteWatcher *self = g_new (WriteWatcher, 1);

  *self = (WriteWatcher){
    .func = func,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .watches = g_array_new (FALSE, FALSE, sizeof (Watch)),
    .inotify_fd = -1,
  };
  return self;
}

static void
stop (WriteWatcher *self)
{
  if (self->worker != NULL)
    waker_wake (&self->stopper);
  worker_join (g_steal_pointer (&self->worker));
  waker_clear (&self->stopper);
  if (self->inotify_fd >= 0)
    close (self->inotify_fd);
  self->inotify_fd = -1;
}

void
write_watcher_free (WriteWatcher *self)
{
  if (self == NULL)
    return;
  stop (self);
  g_array_unref (self->watches);
  g_free (self);
}

static void
call_for_events (WriteWatcher *self)
{
  /* Events about a file, unlike those about a directory, have no name after them. */
  char bytes[EVENTS_PER_READ * sizeof (struct inotify_event)];
  const ssize_t size = read (self->inotify_fd, bytes, sizeof bytes);
  struct inotify_event event;

  HOLD_LOCK (&self->lock);
  for (ssize_t at = 0; at < size; at += sizeof event)
    {
      memcpy (&event, bytes + at, sizeof event);
      for (guint i = 0; i < self->watches->len; i++)
        if (g_array_index (self->watches, Watch, i).id == event.wd)
          self->func (g_array_index (self->watches, Watch, i).data);
    }
}

static void
run (gpointer data)
{
  WriteWatcher *self = data;
  struct pollfd fds[] = { { self->inotify_fd, POLLIN, 0 }, { self->stopper.read_fd, POLLIN, 0 } };

  do
    {
      poll (fds, G_N_ELEMENTS (fds), -1);
      call_for_events (self);
    }
  while (!waker_wait (&self->stopper, REST_MS));
}

static bool
start (WriteWatcher *self)
{
  self->inotify_fd = inotify_init1 (IN_NONBLOCK | IN_CLOEXEC);
  if (self->inotify_fd >= 0 && waker_init (&self->stopper, NULL))
    self->worker = worker_start ("stashprof-watch", run, self, NULL);
  if (self->worker == NULL)
    stop (self);
  return self->worker != NULL;
}

void
write_watcher_add (WriteWatcher *self, int fd, gpointer data)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);

  HOLD_LOCK (&self->lock);
  if (self->worker == NULL && !start (self))
    return;

  const Watch watch = { inotify_add_watch (self->inotify_fd, path, IN_MODIFY), data };

  if (watch.id >= 0)
    g_array_append_val (self->watches, watch);
}

static bool
has_watch (const WriteWatcher *self, int id)
{
  for (guint i = 0; i < self->watches->len; i++)
    if (g_array_index (self->watches, Watch, i).id == id)
      return true;
  return false;
}

void
write_watcher_remove (WriteWatcher *self, gpointer data)
{
  HOLD_LOCK (&self->lock);
  for (guint i = self->watches->len; i-- > 0;)
    {
      const Watch watch = g_array_index (self->watches, Watch, i);

      if (watch.data != data)
        continue;
      g_array_remove_index_fast (self->watches, i);
      if (!has_watch (self, watch.id))
        inotify_rm_watch (self->inotify_fd, watch.id);
    }
}

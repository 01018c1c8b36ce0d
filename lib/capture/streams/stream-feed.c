/* The feed of Sysprof captures: those given with --stream, and what a launched command writes to
 * SYSPROF_TRACE_FD and SYSPROF_CONTROL_FD. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/capture/feed.h"
#include "lib/capture/streams/capture-source.h"
#include "lib/capture/streams/control-socket.h"
#include "lib/capture/streams/shared-file.h"
#include "lib/os/descriptors.h"

enum
{
  TURNS_PER_DRAIN = 16,
  MAX_STREAMS = 1024,
  RELEASE_BYTES = 1 << 20,

  /* Above the numbers that scripts pick for themselves: a Sysprof writer truncates what it is given. */
  FIRST_INHERITED_FD = 48,
};

typedef struct
{
  CaptureSource *source;
  Producer *producer;
} Stream;

typedef struct
{
  Feed feed;
  Muxer *muxer;
  GMainContext *context;
  GArray *streams;
  bool has_command;
  ControlSocket *control; /* or NULL */

  /* SYSPROF_TRACE_FD is a file, since a pipe would block its writers, or kill them once we are gone. */
  int trace_fd; /* or -1 */
  const CaptureSource *trace_source;
  uint64_t n_released_bytes;
} StreamFeed;

static Stream *
stream_at (const StreamFeed *self, guint index)
{
  return &g_array_index (self->streams, Stream, index);
}

static void
stream_clear (gpointer data)
{
  GSource *source = (GSource *) ((Stream *) data)->source;

  g_source_destroy (source);
  g_source_unref (source);
}

static void
set_sampling (Feed *feed, bool on)
{
  muxer_set_sampling (((StreamFeed *) feed)->muxer, on);
}

static void
add_poll_fd (GArray *fds, int fd)
{
  if (fd >= 0)
    g_array_append_vals (fds, &(struct pollfd){ .fd = fd, .events = POLLIN }, 1);
}

static void
get_poll_fds (Feed *feed, GArray *fds)
{
  const StreamFeed *self = (StreamFeed *) feed;

  for (guint i = 0; i < self->streams->len; i++)
    add_poll_fd (fds, capture_source_get_poll_fd (stream_at (self, i)->source));
  if (self->control != NULL)
    add_poll_fd (fds, control_socket_get_fd (self->control));
}

/* Frees the pages already read. Once the stream has ended, seals the file so that it cannot grow. */
static void
trim_trace_file (StreamFeed *self)
{
  const uint64_t n_read = capture_source_get_n_read (self->trace_source);

  if (g_source_is_destroyed ((GSource *) self->trace_source))
    fcntl (self->trace_fd, F_ADD_SEALS, F_SEAL_GROW);
  if (n_read - self->n_released_bytes < RELEASE_BYTES)
    return;
  self->n_released_bytes = n_read / RELEASE_BYTES * RELEASE_BYTES;
  fallocate (self->trace_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t) self->n_released_bytes);
}

static void
drain (Feed *feed)
{
  StreamFeed *self = (StreamFeed *) feed;

  if (self->control != NULL)
    control_socket_drain (self->control);
  for (guint i = 0; i < self->streams->len; i++)
    capture_source_set_held (stream_at (self, i)->source, producer_is_ahead (stream_at (self, i)->producer));
  for (int turn = 0; turn < TURNS_PER_DRAIN && g_main_context_iteration (self->context, FALSE); turn++)
    ;
  if (self->trace_fd >= 0)
    trim_trace_file (self);
}

/* Rings and files give no notice of new data. An unused trace file can wait, since it cannot overflow. */
static bool
is_dormant (Feed *feed)
{
  const StreamFeed *self = (StreamFeed *) feed;

  return self->streams->len == (self->trace_fd >= 0 ? 1 : 0) &&
         (self->trace_fd < 0 || capture_source_get_n_read (self->trace_source) == 0) &&
         (self->control == NULL || !control_socket_has_rings (self->control));
}

static bool
has_run_dry (Feed *feed)
{
  const StreamFeed *self = (StreamFeed *) feed;

  for (guint i = 0; i < self->streams->len; i++)
    if (!capture_source_is_at_end (stream_at (self, i)->source))
      return false;
  return !self->has_command;
}

static int64_t
dispatch (Feed *feed, int64_t until_ns, const EventSink *sink)
{
  return muxer_dispatch (((StreamFeed *) feed)->muxer, until_ns, sink);
}

/* Reads what has been written by now, and no more, since a producer may go on for ever. */
static void
read_backlog (StreamFeed *self, CaptureSource *source, const EventSink *sink)
{
  const uint64_t n_written = capture_source_get_n_written (source);

  capture_source_set_held (source, false);
  while (capture_source_get_n_read (source) < n_written && g_main_context_iteration (self->context, FALSE))
    muxer_dispatch (self->muxer, INT64_MAX, sink);
  capture_source_end (source);
}

static void
finish (Feed *feed, const EventSink *sink)
{
  StreamFeed *self = (StreamFeed *) feed;

  if (self->control != NULL)
    control_socket_drain (self->control);
  for (guint i = 0; i < self->streams->len; i++)
    capture_source_set_held (stream_at (self, i)->source, true);
  for (guint i = 0; i < self->streams->len; i++)
    read_backlog (self, stream_at (self, i)->source, sink);
  muxer_dispatch (self->muxer, INT64_MAX, sink);
}

static void
free_feed (Feed *feed)
{
  StreamFeed *self = (StreamFeed *) feed;

  if (self->trace_fd >= 0)
    {
      trim_trace_file (self);
      close (self->trace_fd);
    }
  control_socket_free (self->control);
  g_array_unref (self->streams);
  g_main_context_unref (self->context);
  muxer_free (self->muxer);
  g_free (self);
}

/* Takes `fd`. */
static CaptureSource *
add_stream (StreamFeed *self, const char *name, int fd)
{
  g_autofree char *title = g_strconcat ("The stream ", name, NULL);
  Producer *producer = muxer_add_producer (self->muxer, title);
  const Stream stream = { capture_source_new (fd, producer_queue_frame, producer_queue_end, producer),
                          producer };

  g_source_attach ((GSource *) stream.source, self->context);
  g_array_append_val (self->streams, stream);
  return stream.source;
}

/* All file descriptors that we open are close-on-exec, so one with that flag was not inherited. */
static int
copy_given_fd (const char *number, GError **error)
{
  guint64 given;
  int fd = -1;

  if (!g_ascii_string_to_unsigned (number, 10, 0, INT_MAX, &given, NULL))
    fail (error, STASHPROF_ERROR_USAGE, "--stream takes a descriptor as in fd:3, not \"fd:%s\"", number);
  else if (fcntl ((int) given, F_GETFD) != 0 || (fcntl ((int) given, F_GETFL) & O_ACCMODE) == O_WRONLY)
    fail (error, STASHPROF_ERROR_FAILED, "cannot read the stream fd:%s: it is not open for reading", number);
  else if ((fd = fcntl ((int) given, F_DUPFD_CLOEXEC, 3)) < 0)
    fail_errno (error, "cannot read the stream fd:%s", number);
  return fd;
}

static bool
open_stream (StreamFeed *self, const char *name, GError **error)
{
  struct stat status;
  int fd;

  if (g_str_equal (name, "-") || g_str_has_prefix (name, "fd:"))
    fd = copy_given_fd (name[0] == '-' ? "0" : name + strlen ("fd:"), error);
  else if ((fd = open (name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0)
    fail_errno (error, "cannot open the stream %s", name);
  if (fd < 0)
    return false;

  add_stream (self, name, fd);
  if (isatty (fd) || (fstat (fd, &status) == 0 && S_ISDIR (status.st_mode)))
    return fail (error, STASHPROF_ERROR_FAILED, "cannot read the stream %s: it is a %s", name,
                 isatty (fd) ? "terminal" : "directory");
  fcntl (fd, F_SETFL, fcntl (fd, F_GETFL) | O_NONBLOCK);
  return true;
}

/* Takes `fd`. */
static void
hand_on (Inheritance *inheritance, const char *variable, int fd)
{
  const int high_fd = fcntl (fd, F_DUPFD_CLOEXEC, FIRST_INHERITED_FD);
  g_autofree char *number = g_strdup_printf ("%d", high_fd);

  close (fd);
  if (high_fd < 0)
    return;
  g_array_append_val (inheritance->fds, high_fd);
  inheritance->environment = g_environ_setenv (inheritance->environment, variable, number, TRUE);
}

/* On a kernel without memfd, the command gets neither variable. */
static void
offer_descriptors (StreamFeed *self, Inheritance *inheritance)
{
  Producer *rings;
  int their_fd;

  self->trace_fd = shared_file_new ("sysprof-trace", 0);
  if (self->trace_fd < 0)
    return;
  self->trace_source = add_stream (self, "SYSPROF_TRACE_FD", fcntl (self->trace_fd, F_DUPFD_CLOEXEC, 3));
  producer_start_now (stream_at (self, self->streams->len - 1)->producer);

  /* The kernel serializes writes at a shared offset only for a file opened by path, so reopen it. */
  hand_on (inheritance, "SYSPROF_TRACE_FD", shared_file_reopen (self->trace_fd));

  rings = muxer_add_producer (self->muxer, "A ring of SYSPROF_CONTROL_FD");
  producer_start_now (rings);
  self->control = control_socket_new (rings, &their_fd);
  if (self->control != NULL)
    hand_on (inheritance, "SYSPROF_CONTROL_FD", their_fd);
}

static bool
open_feed (const FeedSetup *setup, Feed **feed, GError **error)
{
  static const FeedClass class = {
    .set_sampling = set_sampling,
    .get_poll_fds = get_poll_fds,
    .drain = drain,
    .is_dormant = is_dormant,
    .has_run_dry = has_run_dry,
    .dispatch = dispatch,
    .finish = finish,
    .free = free_feed,
  };
  const char *const *names = setup->options->streams;
  StreamFeed *self;

  if (names == NULL && setup->inheritance == NULL)
    return true;
  if (names != NULL && g_strv_length ((GStrv) names) > MAX_STREAMS)
    return fail (error, STASHPROF_ERROR_USAGE, "give --stream at most %d times", MAX_STREAMS);
  if (!descriptors_check_room (1, error))
    return false;

  self = g_new (StreamFeed, 1);
  *self = (StreamFeed){
    .feed = { &class },
    .muxer = muxer_new (setup->has_engine),
    .context = g_main_context_new (),
    .streams = g_array_new (FALSE, FALSE, sizeof (Stream)),
    .has_command = setup->inheritance != NULL,
    .trace_fd = -1,
  };
  g_array_set_clear_func (self->streams, stream_clear);
  for (; names != NULL && *names != NULL; names++)
    if (!open_stream (self, *names, error))
      {
        free_feed (&self->feed);
        return false;
      }
  if (self->has_command)
    offer_descriptors (self, setup->inheritance);
  *feed = &self->feed;
  return true;
}

const FeedType feed_streams = { .open = open_feed };

/* Stands in for the tracing directory of a kernel with the sysprof tracer, as measured on real ones.
 * Usage: kernel-stand-in 2.6.27|2.6.28|2.6.35 DIRECTORY
 *
 * It mounts itself with FUSE, prints a line when it is ready, and ends with its parent. `trace_pipe` is a
 * FIFO. Beside the kernel's files there are these for tests:
 *   feed   text written here is what the tracer records; it is dropped while sampling is off
 *   lose   the same, but the text never reaches the pipe, as when the buffer of 2.6.28 overflows
 *   log    each write to a control file, and a line with FATAL for one that could hang a real machine
 *   state  all settings, to compare before and after
 * and these, to mount over the files of /proc:
 *   stat        one CPU, which was busy for a period with each sample in `feed` or `lose`
 *   timer_list  the resolution of timers; write a tick in nanoseconds to take high-resolution timers away */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/os/thread.h"

#define COMMON_OPTIONS "print-parent nosym-offset nosym-addr noverbose noraw nohex nobin noblock nostacktrace"

/* What the tracer records between being selected and being switched off. */
#define STRAY_SAMPLE "9999 0 1000 # 0 0 9999\n9999 0 1001 # 2 4200623 0\n9999 0 1002 # 3 9999 0\n"

/* In the last line of each sample. */
#define SAMPLE_END "# 3 "

enum
{
  MAX_READ_BYTES = 4094,
  PIPE_BYTES = 1 << 20,
  MIN_PERIOD_US = 100,
  NS_PER_US = 1000,
  NS_PER_STAT_UNIT = 10000000,
};

typedef struct
{
  const char *release;
  const char *idle_tracer;
  const char *options_file;
  const char *options;
  const char *option_separator;
  bool has_tracing_on;
  bool has_events;
  bool takes_any_tracer;
  bool enabling_discards;
  bool deselecting_discards;
  bool short_reads_lose;
} Model;

static const Model models[] = {
  { "2.6.27", "none", "iter_ctrl", COMMON_OPTIONS " nosched-tree", " ", .takes_any_tracer = true,
    .enabling_discards = true, .short_reads_lose = true },
  { "2.6.28", "nop", "iter_ctrl", COMMON_OPTIONS " nosched-tree noftrace_printk", " ", .has_tracing_on = true,
    .enabling_discards = true, .deselecting_discards = true, .short_reads_lose = true },
  { "2.6.35", "nop", "trace_options", COMMON_OPTIONS " nouserstacktrace context-info nolatency-format", "\n",
    .has_tracing_on = true, .has_events = true, .deselecting_discards = true },
};

typedef struct
{
  const Model *model;
  pthread_mutex_t mutex;
  int pipe_fd;
  bool is_selected;
  bool is_enabled;
  bool is_on;
  bool was_enabled_since_selected;
  uint64_t period_us;
  uint64_t resolution_ns;
  uint64_t busy_ns;
  size_t n_matched; /* the bytes of SAMPLE_END that the text so far ends with */
  GStrv options;
  GString *events;
  GString *unfed;
  GString *log;
} Kernel;

static Kernel *
get_kernel (void)
{
  return fuse_get_context ()->private_data;
}

static bool
is_sampling (const Kernel *self)
{
  return self->is_selected && self->is_enabled && self->is_on;
}

static void
discard_unread (const Kernel *self)
{
  char bytes[4096];

  while (read (self->pipe_fd, bytes, sizeof bytes) > 0)
    ;
}

static int
write_tracer (Kernel *self, const char *text)
{
  bool selects = strcmp (text, "sysprof") == 0;

  if (!selects && strcmp (text, self->model->idle_tracer) != 0)
    return self->model->takes_any_tracer ? 0 : -EINVAL;
  if (selects == self->is_selected)
    return 0;
  self->is_selected = selects;
  self->was_enabled_since_selected = false;
  if (!selects && self->model->deselecting_discards)
    discard_unread (self);
  return is_sampling (self) && write (self->pipe_fd, STRAY_SAMPLE, strlen (STRAY_SAMPLE)) < 0 ? -errno : 0;
}

static int
write_switch (bool *value, const char *text)
{
  guint64 number;

  if (!g_ascii_string_to_unsigned (text, 10, 0, G_MAXUINT64, &number, NULL))
    return -EINVAL;
  *value = number != 0;
  return 0;
}

static int
write_enabled (Kernel *self, const char *text)
{
  bool was_enabled = self->is_enabled;
  int result = write_switch (&self->is_enabled, text);

  if (self->is_enabled && !was_enabled)
    {
      self->was_enabled_since_selected = true;
      if (self->model->enabling_discards)
        discard_unread (self);
    }
  return result;
}

/* Every order but the one that is safe on all three kernels counts as fatal on each. */
static int
write_period (Kernel *self, const char *text)
{
  if (!self->is_selected || !self->is_enabled || !self->was_enabled_since_selected)
    {
      g_string_append (self->log, "FATAL: the period was written while the timers were not known to run\n");
      return -EIO;
    }
  self->period_us = MAX (g_ascii_strtoull (text, NULL, 10), MIN_PERIOD_US);
  return 0;
}

static const char *
without_no (const char *option)
{
  return g_str_has_prefix (option, "no") ? option + 2 : option;
}

static int
write_option (Kernel *self, const char *text)
{
  for (char **option = self->options; *option != NULL; option++)
    if (strcmp (without_no (*option), without_no (text)) == 0)
      {
        g_free (*option);
        *option = g_strdup (text);
        return 0;
      }
  return -EINVAL;
}

static int
write_control_file (Kernel *self, const char *name, const char *text)
{
  HOLD_LOCK (&self->mutex);

  g_string_append_printf (self->log, "%s %s\n", name, text);
  if (strcmp (name, "current_tracer") == 0)
    return write_tracer (self, text);
  if (strcmp (name, "tracing_enabled") == 0)
    return write_enabled (self, text);
  if (strcmp (name, "tracing_on") == 0)
    return write_switch (&self->is_on, text);
  if (strcmp (name, "sysprof_sample_period") == 0)
    return write_period (self, text);
  if (strcmp (name, self->model->options_file) == 0)
    return write_option (self, text);
  if (strcmp (name, "timer_list") == 0)
    return g_ascii_string_to_unsigned (text, 10, 1, G_MAXINT32, &self->resolution_ns, NULL) ? 0 : -EINVAL;
  if (strcmp (name, "set_event") != 0)
    return -EINVAL;
  g_string_assign (self->events, text);
  return 0;
}

static void
count_cpu_time (Kernel *self, const char *bytes, size_t size)
{
  HOLD_LOCK (&self->mutex);

  for (size_t i = 0; is_sampling (self) && i < size; i++)
    {
      self->n_matched = bytes[i] == SAMPLE_END[self->n_matched] ? self->n_matched + 1 : 0;
      if (self->n_matched == strlen (SAMPLE_END))
        {
          self->busy_ns += MAX (self->period_us * NS_PER_US, self->resolution_ns);
          self->n_matched = 0;
        }
    }
}

/* Takes `bytes`, and passes whole lines on, a page at a time. False while the pipe has no room for more. */
static bool
feed (Kernel *self, const char *bytes, size_t size)
{
  HOLD_LOCK (&self->mutex);
  GString *unfed = g_string_append_len (self->unfed, bytes, (gssize) size);

  if (!is_sampling (self))
    g_string_truncate (unfed, 0);
  for (const char *end; (end = memrchr (unfed->str, '\n', MIN (unfed->len, MAX_READ_BYTES))) != NULL;)
    {
      if (write (self->pipe_fd, unfed->str, end + 1 - unfed->str) < 0)
        return false;
      g_string_erase (unfed, 0, end + 1 - unfed->str);
    }
  return true;
}

/* NULL if there is no such file. */
static char *
read_proc_file (const Kernel *self, const char *name)
{
  const uint64_t busy = self->busy_ns / NS_PER_STAT_UNIT;

  if (strcmp (name, "stat") == 0)
    return g_strdup_printf ("cpu  %" PRIu64 " 0 0 0 0 0 0 0 0\ncpu0 %" PRIu64 " 0 0 0 0 0 0 0 0\nbtime 1\n",
                            busy, busy);
  if (strcmp (name, "timer_list") == 0)
    return g_strdup_printf (
        "Timer List Version: v0.3\nHRTIMER_MAX_CLOCK_BASES: 2\nnow at 1000 nsecs\n\ncpu: 0\n"
        " clock 0:\n  .index:      0\n  .resolution: %" PRIu64 " nsecs\n",
        self->resolution_ns);
  return NULL;
}

/* NULL if there is no such file. */
static char *
read_file (Kernel *self, const char *name)
{
  HOLD_LOCK (&self->mutex);
  const Model *model = self->model;
  const char *tracer = self->is_selected ? "sysprof" : model->idle_tracer;
  g_autofree char *options = g_strjoinv (model->option_separator, self->options);

  if (strcmp (name, "available_tracers") == 0)
    return g_strdup_printf ("sysprof %s\n", model->idle_tracer);
  if (strcmp (name, "current_tracer") == 0)
    return g_strdup_printf ("%s\n", tracer);
  if (strcmp (name, "tracing_enabled") == 0)
    return g_strdup_printf ("%d\n", self->is_enabled);
  if (strcmp (name, "tracing_on") == 0 && model->has_tracing_on)
    return g_strdup_printf ("%d\n", self->is_on);
  if (strcmp (name, "sysprof_sample_period") == 0)
    return g_strdup_printf ("%" G_GUINT64_FORMAT "\n", self->period_us);
  if (strcmp (name, model->options_file) == 0)
    return g_strdup_printf ("%s\n", options);
  if (strcmp (name, "set_event") == 0 && model->has_events)
    return g_strdup (self->events->str);
  if (strcmp (name, "log") == 0)
    return g_strdup (self->log->str);
  if (strcmp (name, "state") == 0)
    return g_strdup_printf ("%s enabled=%d on=%d period=%" G_GUINT64_FORMAT " %s\n", tracer, self->is_enabled,
                            self->is_on, self->period_us, options);
  if (g_strv_contains ((const char *const[]){ "feed", "lose", "trace_pipe", NULL }, name))
    return g_strdup ("");
  return read_proc_file (self, name);
}

static int
on_getattr (const char *path, struct stat *status, G_GNUC_UNUSED struct fuse_file_info *file)
{
  g_autofree char *text = read_file (get_kernel (), path + 1);

  *status = (struct stat){ .st_nlink = 1, .st_mode = S_IFREG | 0644 };
  if (strcmp (path, "/") == 0)
    status->st_mode = S_IFDIR | 0755;
  else if (strcmp (path, "/trace_pipe") == 0)
    status->st_mode = S_IFIFO | 0644;
  else if (text == NULL)
    return -ENOENT;
  return 0;
}

static int
on_open (G_GNUC_UNUSED const char *path, struct fuse_file_info *file)
{
  file->direct_io = true;
  return 0;
}

static int
on_create (G_GNUC_UNUSED const char *path,
           G_GNUC_UNUSED mode_t mode,
           G_GNUC_UNUSED struct fuse_file_info *file)
{
  return -EACCES;
}

static int
on_read (const char *path, char *bytes, size_t size, off_t offset, G_GNUC_UNUSED struct fuse_file_info *file)
{
  g_autofree char *text = read_file (get_kernel (), path + 1);
  size_t start = MIN ((size_t) offset, strlen (text));
  size_t length = MIN (size, strlen (text) - start);

  /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): a read gives bytes, not a string. */
  memcpy (bytes, text + start, length);
  return (int) length;
}

static int
on_write (const char *path,
          const char *bytes,
          size_t size,
          G_GNUC_UNUSED off_t offset,
          G_GNUC_UNUSED struct fuse_file_info *file)
{
  const bool is_lost = strcmp (path, "/lose") == 0;

  if (is_lost || strcmp (path, "/feed") == 0)
    {
      count_cpu_time (get_kernel (), bytes, size);
      for (bool is_fed = is_lost || feed (get_kernel (), bytes, size); !is_fed;
           is_fed = feed (get_kernel (), "", 0))
        g_usleep (1000);
      return (int) size;
    }

  g_autofree char *text = g_strchomp (g_strndup (bytes, size));
  int result = write_control_file (get_kernel (), path + 1, text);
  return result < 0 ? result : (int) size;
}

static void
serve (gpointer fuse)
{
  fuse_loop_mt (fuse, 0);
}

/* In packet mode, a read that is too short loses the rest, as it does on the oldest kernels. */
static bool
open_pipe (Kernel *self, const char *directory)
{
  g_autofree char *path = g_build_filename (directory, "trace_pipe", NULL);
  int fd = open (path, O_RDWR);
  HOLD_LOCK (&self->mutex);

  self->pipe_fd = fd;
  return fd >= 0 && fcntl (fd, F_SETPIPE_SZ, PIPE_BYTES) >= 0 &&
         fcntl (fd, F_SETFL, O_NONBLOCK | (self->model->short_reads_lose ? O_DIRECT : 0)) == 0;
}

int
main (int argc, char **argv)
{
  const struct fuse_operations operations = {
    .getattr = on_getattr, .open = on_open, .create = on_create, .read = on_read, .write = on_write
  };
  struct fuse_args arguments = FUSE_ARGS_INIT (1, argv);
  Kernel kernel = { .mutex = PTHREAD_MUTEX_INITIALIZER,
                    .is_enabled = true,
                    .is_on = true,
                    .period_us = 1000,
                    .resolution_ns = 1 };

  for (size_t i = 0; argc == 3 && i < G_N_ELEMENTS (models); i++)
    if (strcmp (argv[1], models[i].release) == 0)
      kernel.model = &models[i];
  if (kernel.model == NULL)
    {
      fputs ("Usage: kernel-stand-in 2.6.27|2.6.28|2.6.35 DIRECTORY\n", stderr);
      return 2;
    }
  kernel.options = g_strsplit (kernel.model->options, " ", -1);
  kernel.events = g_string_new (NULL);
  kernel.unfed = g_string_new (NULL);
  kernel.log = g_string_new (NULL);

  prctl (PR_SET_PDEATHSIG, SIGKILL);
  struct fuse *fuse = fuse_new (&arguments, &operations, sizeof operations, &kernel);
  if (fuse == NULL || fuse_mount (fuse, argv[2]) != 0)
    return 1;

  Worker *server = worker_start ("fuse", serve, fuse, NULL);
  if (server == NULL || !open_pipe (&kernel, argv[2]))
    {
      perror ("kernel-stand-in");
      _exit (1);
    }
  puts ("ready");
  fflush (stdout);
  worker_join (server);
  _exit (0);
}

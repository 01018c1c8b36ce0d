#include "lib/capture/sysprof/tracer-state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/os/proc-text.h"

#define GROUP "found"
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

const char *const sysprof_options[] = {
  "noblock", "raw", "nobin", "nohex", "nostacktrace", "context-info", "nouserstacktrace", NULL,
};

/* Fixed paths, not TMPDIR: every run must look in the same directory. */
static const char *const state_directories[] = { "/run", "/var/run", "/tmp" };

struct StateFile
{
  int fd;
  char *path;
};

const char *
tracer_get_options_file (const TracingDir *dir)
{
  return tracing_dir_has (dir, "iter_ctrl") ? "iter_ctrl" : "trace_options";
}

static GStrv
list_undoing_options (const char *listing)
{
  g_auto (GStrv) found = g_strsplit_set (listing, " \n", -1);
  g_autoptr (GStrvBuilder) undoing = g_strv_builder_new ();

  for (size_t i = 0; sysprof_options[i] != NULL; i++)
    {
      const char *option = sysprof_options[i];
      g_autofree char *opposite =
          g_str_has_prefix (option, "no") ? g_strdup (option + 2) : g_strconcat ("no", option, NULL);

      if (g_strv_contains ((const char *const *) found, opposite))
        g_strv_builder_add (undoing, opposite);
    }
  return g_strv_builder_end (undoing);
}

static bool
read_into (char **text, const TracingDir *dir, const char *name, GError **error)
{
  *text = tracing_dir_read (dir, name, error);
  return *text != NULL;
}

TracerState *
tracer_state_read (const TracingDir *dir, GError **error)
{
  g_autoptr (TracerState) self = g_new0 (TracerState, 1);
  g_autofree char *options = NULL;

  if (!read_into (&self->tracer, dir, "current_tracer", error) ||
      !read_into (&self->enabled, dir, "tracing_enabled", error) ||
      !read_into (&self->period_us, dir, "sysprof_sample_period", error) ||
      !read_into (&options, dir, tracer_get_options_file (dir), error) ||
      (tracing_dir_has (dir, "tracing_on") && !read_into (&self->tracing_on, dir, "tracing_on", error)))
    return NULL;
  self->options = list_undoing_options (options);
  return g_steal_pointer (&self);
}

void
tracer_state_free (TracerState *self)
{
  if (self == NULL)
    return;
  g_free (self->tracer);
  g_free (self->enabled);
  g_free (self->tracing_on);
  g_free (self->period_us);
  g_strfreev (self->options);
  g_free (self);
}

/* The kernel has one tracer wherever it is mounted. A directory that imitates tracefs gets its own file. */
static char *
name_state_file (const TracingDir *dir)
{
  struct stat status;

  if (!dir->is_stand_in || fstatat (dir->fd, ".", &status, 0) != 0)
    return g_strdup ("stashprof-sysprof.state");
  return g_strdup_printf ("stashprof-sysprof-%" PRIx64 "-%" PRIx64 ".state", (uint64_t) status.st_dev,
                          (uint64_t) status.st_ino);
}

/* Anyone can create files in /tmp, so accept only a private regular file that we own. */
static int
open_own_file (const char *path)
{
  int fd = open (path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  struct stat status;

  if (fd >= 0 && (fstat (fd, &status) != 0 || !S_ISREG (status.st_mode) || status.st_uid != geteuid () ||
                  status.st_nlink > 1 || (status.st_mode & 077) != 0))
    {
      close (fd);
      return -1;
    }
  return fd;
}

/* Fails also if the file was unlinked before we locked it, by a run that has just ended. */
static bool
lock (int fd)
{
  struct stat status;

  return flock (fd, LOCK_EX | LOCK_NB) == 0 && fstat (fd, &status) == 0 && status.st_nlink == 1;
}

StateFile *
state_file_lock (const TracingDir *dir, GError **error)
{
  g_autofree char *name = name_state_file (dir);

  for (size_t i = 0; i < G_N_ELEMENTS (state_directories); i++)
    {
      g_autofree char *path = g_build_filename (state_directories[i], name, NULL);
      int fd = open_own_file (path);

      if (fd < 0)
        continue;
      if (!lock (fd))
        {
          close (fd);
          fail (error, STASHPROF_ERROR_BUSY,
                "another Stashprof is recording with the kernel's one sysprof tracer\nStop it first.");
          return NULL;
        }

      StateFile *self = g_new0 (StateFile, 1);
      self->fd = fd;
      self->path = g_steal_pointer (&path);
      return self;
    }
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s cannot be kept in /run, /var/run or /tmp", name);
  return NULL;
}

int
state_file_get_fd (const StateFile *self)
{
  return self != NULL ? self->fd : -1;
}

TracerState *
state_file_load (const StateFile *self)
{
  g_autoptr (GKeyFile) keys = g_key_file_new ();
  char text[1024];
  ssize_t size = pread (self->fd, text, sizeof text, 0);

  if (size <= 0 || !g_key_file_load_from_data (keys, text, (gsize) size, G_KEY_FILE_NONE, NULL))
    return NULL;

  ProcText boot_id;
  g_autofree char *saved_boot_id = g_key_file_get_string (keys, GROUP, "boot-id", NULL);
  g_autoptr (TracerState) state = g_new0 (TracerState, 1);

  state->tracer = g_key_file_get_string (keys, GROUP, "tracer", NULL);
  state->enabled = g_key_file_get_string (keys, GROUP, "enabled", NULL);
  state->tracing_on = g_key_file_get_string (keys, GROUP, "tracing-on", NULL);
  state->period_us = g_key_file_get_string (keys, GROUP, "period-us", NULL);
  state->options = g_key_file_get_string_list (keys, GROUP, "options", NULL, NULL);
  if (g_strcmp0 (proc_text_read (&boot_id, AT_FDCWD, BOOT_ID_PATH), saved_boot_id) != 0 ||
      state->tracer == NULL || state->enabled == NULL || state->period_us == NULL || state->options == NULL)
    return NULL;
  return g_steal_pointer (&state);
}

bool
state_file_save (const StateFile *self, const TracerState *state, GError **error)
{
  g_autoptr (GKeyFile) keys = g_key_file_new ();
  ProcText boot_id;
  gsize size;

  g_key_file_set_string (keys, GROUP, "tracer", state->tracer);
  g_key_file_set_string (keys, GROUP, "enabled", state->enabled);
  if (state->tracing_on != NULL)
    g_key_file_set_string (keys, GROUP, "tracing-on", state->tracing_on);
  g_key_file_set_string (keys, GROUP, "period-us", state->period_us);
  g_key_file_set_string_list (keys, GROUP, "options", (const char *const *) state->options,
                              g_strv_length (state->options));

  /* Written last, so that a truncated file is rejected. */
  g_key_file_set_string (keys, GROUP, "boot-id", proc_text_read (&boot_id, AT_FDCWD, BOOT_ID_PATH));

  g_autofree char *text = g_key_file_to_data (keys, &size, NULL);
  return (ftruncate (self->fd, 0) == 0 && pwrite (self->fd, text, size, 0) == (ssize_t) size) ||
         fail_errno (error, "cannot write %s", self->path);
}

void
state_file_unlock (StateFile *self, bool is_restored)
{
  if (self == NULL)
    return;
  if (is_restored)
    unlink (self->path);
  close (self->fd);
  g_free (self->path);
  g_free (self);
}

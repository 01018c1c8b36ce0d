#include "helper/own-programs.h"

#include <sys/stat.h>
#include <unistd.h>

enum
{
  MAX_ATTEMPTS = 5,
};

/* /proc/PID/exe is readable only by those who may sample the process. That excludes setuid programs, and
 * non-dumpable ones such as ssh-agent. */
static bool
may_sample (const char *pid)
{
  g_autofree char *path = g_build_filename ("/proc", pid, "exe", NULL);
  g_autofree char *program = g_file_read_link (path, NULL);
  struct stat status;

  return program != NULL && lstat (path, &status) == 0 && status.st_uid == getuid ();
}

static void
list_own_processes (GArray *pids)
{
  g_autoptr (GDir) proc = g_dir_open ("/proc", 0, NULL);

  g_array_set_size (pids, 0);
  for (const char *name; proc != NULL && (name = g_dir_read_name (proc)) != NULL;)
    {
      const int32_t pid = (int32_t) g_ascii_strtoll (name, NULL, 10);

      if (pid > 0 && pid != getpid () && may_sample (name))
        g_array_append_val (pids, pid);
    }
}

bool
own_programs_start (Collector *collector, const RecordOptions *options, GError **error)
{
  g_auto (RecordOptions) own = { 0 };
  g_autoptr (GError) failure = NULL;

  record_options_copy (&own, options);
  own.all = false;

  /* A process may end between the listing and the start. */
  for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
    {
      list_own_processes (own.pids);

      /* No pids would mean the whole system. */
      if (own.pids->len == 0)
        return fail (error, STASHPROF_ERROR_FAILED,
                     "no other program of yours is running\nStart one, or give a command to record.");
      g_clear_error (&failure);
      collector_set_record_options (collector, &own);
      if (collector_start (collector, &failure))
        {
          g_autoptr (Recording) recording = collector_get_recording (collector);

          recording_add_note (recording, "This holds only your own programs, and what they start.");
          return true;
        }
      if (failure->code == STASHPROF_ERROR_PERMISSION)
        {
          g_clear_pointer (&own.engine, g_free);
          g_clear_pointer (&own.events, g_strfreev);
        }
    }
  g_propagate_error (error, g_steal_pointer (&failure));
  return false;
}

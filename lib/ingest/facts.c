#include "lib/ingest/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/model/fact-time.h"
#include "lib/os/thread.h"
#include "lib/util/system.h"

static void
add_number (Recording *recording, const char *key, int64_t number)
{
  g_autofree char *text = g_strdup_printf ("%" PRId64, number);

  if (number > 0)
    recording_add_fact (recording, key, text);
}

/* Adds as a fact the rest of the first line that starts with `prefix`. Stops there, because reading all of
 * /proc/cpuinfo is slow. */
static void
add_line (Recording *recording, const char *key, const char *path, const char *prefix)
{
  FILE *file = fopen (path, "re");
  char line[512];

  if (file == NULL)
    return;
  while (fgets (line, sizeof line, file) != NULL)
    if (g_str_has_prefix (line, prefix))
      {
        char *rest = line + strlen (prefix);

        recording_add_fact (recording, key, g_strchomp (rest + strspn (rest, "\t :")));
        break;
      }
  fclose (file);
}

static char *
describe_target (const RecordOptions *options)
{
  GString *text;

  if (options->cgroup != NULL)
    return g_strconcat ("cgroup ", options->cgroup, NULL);
  if (options->pids->len == 0 && options->command == NULL && g_strcmp0 (options->engine, ENGINE_NONE) == 0)
    return g_strdup ("streams");
  if (options->pids->len == 0)
    return g_strdup (options->command == NULL || options->all ? "whole system" : "command");

  text = g_string_new ("pid");
  for (guint i = 0; i < options->pids->len; i++)
    g_string_append_printf (text, "%s %d", i > 0 ? "," : "", g_array_index (options->pids, int32_t, i));
  return g_string_free (text, FALSE);
}

void
facts_describe_run (Recording *recording, const RecordOptions *options)
{
  g_autofree char *target = describe_target (options);
  g_autofree char *command = options->command != NULL ? g_strjoinv (" ", options->command) : NULL;
  struct utsname system;

  recording_add_fact (recording, FACT_TARGET, target);
  recording_add_fact (recording, FACT_COMMAND, command);
  if (uname (&system) == 0)
    {
      recording_add_fact (recording, FACT_HOSTNAME, system.nodename);
      recording_add_fact (recording, FACT_KERNEL, system.release);
      recording_add_fact (recording, FACT_ARCH, system.machine);
    }
  add_number (recording, FACT_CPUS, sysconf (_SC_NPROCESSORS_ONLN));
  add_line (recording, FACT_CPU_MODEL, "/proc/cpuinfo", "model name");
  add_number (recording, FACT_MEMORY_BYTES, (int64_t) system_get_memory_bytes ());
  add_line (recording, FACT_BOOT_ID, "/proc/sys/kernel/random/boot_id", "");
}

void
facts_note_start (Recording *recording, int64_t time_ns)
{
  g_autofree char *text = fact_print_time (g_get_real_time () * 1000 - (clock_now_ns () - time_ns));

  recording_add_fact (recording, FACT_STARTED, text);
}

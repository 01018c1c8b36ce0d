#include "lib/analysis/diff/whole-run.h"

#include <string.h>

#include "lib/util/id-map.h"

static bool
is_program (const char *path, const char *name)
{
  g_autofree char *base = g_path_get_basename (path);

  return g_str_equal (base, name);
}

/* Whether the next word is the value of this option of `perf record` or `simpleperf record`. */
static bool
takes_value (const char *option)
{
  static const char *const long_options[] = {
    "--app",    "--branch-filter", "--call-graph", "--cgroup", "--clockid", "--control",    "--count",
    "--cpu",    "--delay",         "--duration",   "--event",  "--filter",  "--freq",       "--max-size",
    "--output", "--pid",           "--tid",        "--uid",    "--vmlinux", "--mmap-pages", NULL,
  };

  if (g_str_has_prefix (option, "--"))
    return g_strv_contains (long_options, option);
  return strcspn (option, "cCDefFGjkmoprtu") == strlen (option) - 1;
}

/* The program that was launched, or NULL. A perf.data has the command line of perf itself. */
static const char *
find_program (GStrv words)
{
  if (words[0] == NULL || words[1] == NULL || strstr (words[0], "perf") == NULL ||
      !g_str_equal (words[1], "record"))
    return words[0];
  for (words += 2; *words != NULL && (*words)[0] == '-'; words++)
    if (g_str_equal (*words, "--duration"))
      return NULL;
    else if (words[1] != NULL && takes_value (*words))
      words++;
  return *words;
}

/* Whether every process without a recorded parent has an exit time. Used if the recording does not say how
 * the command ended. Children that outlive the command are ignored. */
static bool
have_roots_ended (const Recording *recording)
{
  const uint32_t n_processes = recording_get_n_processes (recording);
  g_auto (IdMap) pids = { 0 };

  for (ProcessId id = 0; id < n_processes; id++)
    id_map_insert (&pids, (uint32_t) recording_get_process (recording, id).pid, id);
  for (ProcessId id = 0; id < n_processes; id++)
    {
      const RecordedProcess process = recording_get_process (recording, id);

      if (process.end_ns == TIME_UNKNOWN && (process.parent_pid == PID_UNKNOWN ||
                                             id_map_lookup (&pids, (uint32_t) process.parent_pid) == ID_NONE))
        return false;
    }
  return true;
}

bool
recording_is_whole_run (const Recording *recording)
{
  const char *command = recording_find_fact (recording, FACT_COMMAND);
  const char *target = recording_find_fact (recording, FACT_TARGET);
  const char *extent = recording_find_fact (recording, FACT_EXTENT);
  const bool is_of_command = g_strcmp0 (target, "command") == 0;
  g_auto (GStrv) words = g_strsplit (command != NULL ? command : "", " ", -1);
  const char *program = find_program (words);

  /* With a target other than the command, `sleep` only sets the length of the recording. */
  if (program == NULL || (!is_of_command && is_program (program, "sleep")) ||
      recording_find_fact (recording, FACT_RING) != NULL)
    return false;
  if (extent != NULL)
    return g_str_equal (extent, EXTENT_WHOLE_RUN);

  /* Files from other tools record neither a target nor how the command ended. */
  return target == NULL || (is_of_command && have_roots_ended (recording));
}

#include "tests/support/allocations.h"

Recording *
record_events (const char *events, const char *command)
{
  shell_output ("stashprof-cli record -e %s -o p -- %s >out", events, command);
  return recording_from_file ("p", NULL);
}

uint64_t
self_weight_of (Recording *recording, const char *kind, const char *function)
{
  g_auto (GStrv) lines = g_strsplit (folded_of (recording, kind), "\n", -1);
  const char *ending = textf (";%s ", function);
  uint64_t sum = 0;

  for (char **line = lines; *line != NULL; line++)
    {
      const char *found = g_strrstr (*line, ending);

      sum += found != NULL ? g_ascii_strtoull (found + strlen (ending), NULL, 10) : 0;
    }
  return sum;
}

void
assert_family (Recording *recording)
{
  assert_bytes (recording, "churn", 100000, 0);
  assert_bytes (recording, "use_calloc", 3000, 3000);
  assert_bytes (recording, "use_aligned", 54333, 4333);
  assert_bytes (recording, "spike", 1500000, 0);
  assert_bytes (recording, "grow", 3210, 3000);
  assert_bytes (recording, "keep", 77, 77);
}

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
  return weight_matching (recording, kind, textf (";\\Q%s\\E \\d+$", function));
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

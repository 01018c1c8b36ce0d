/* What the tests of `record -e alloc` share. Call these from the test's own thread. */
#pragma once

#include "tests/support/traced.h"

/* Records a command into the file "p", and reads that. The command's output goes to the file "out". */
Recording *record_events (const char *events, const char *command);

/* Summed over all functions of that name. */
uint64_t self_weight_of (Recording *recording, const char *kind, const char *function);

/* Checks the figures of the workload `allocations family`. */
void assert_family (Recording *recording);

#define assert_bytes(recording, function, allocated, leaked)                                                 \
  do                                                                                                         \
    {                                                                                                        \
      ck_assert_uint_eq (self_weight_of (recording, "alloc", function), allocated);                          \
      ck_assert_uint_eq (self_weight_of (recording, "leak", function), leaked);                              \
    }                                                                                                        \
  while (0)

/* Runs the command line under the resource limits that docs/limits.md promises to stay within. */
#pragma once

#include "tests/support/testing.h"

/* The start of a line of sh: 1 GiB of memory, and so little stack that recursion over input ends it. */
const char *shell_caps (void);

/* Writes folded stacks with one of DEEP_FRAMES frames: "main", then "f1;again;f2;again" and so on, then
 * "leaf". It weighs 3, and "main;other" weighs 1. */
void write_deep_stacks (const char *path);

enum
{
  DEEP_FRAMES = 100000,
};

/* Both run `stashprof-cli ARGUMENTS` under those limits. The first gives the output of a run that must
 * succeed. */
const char *capped_output (const char *arguments);
void assert_capped_fails (const char *arguments, const char *cause);

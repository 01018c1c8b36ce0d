/* Opens the directory that perf writes in place of a file with `--kcore` or `--threads`. Use it from one
 * thread. */
#pragma once

#include "lib/os/input.h"

typedef struct
{
  Input *head;      /* a perf.data, with the events and the features */
  GPtrArray *parts; /* of Input: bare records, from each of perf's threads; NULL-terminated */
  char *kallsyms;   /* the path of the recorded kernel's symbols, or NULL */
} PerfDirectory;

bool perf_directory_detect (const char *path);

/* `progress` is as for input_open(). */
PerfDirectory *perf_directory_open (const char *path, Progress *progress, GError **error);
void perf_directory_free (PerfDirectory *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfDirectory, perf_directory_free)

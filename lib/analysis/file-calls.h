/* The samples of the kind `io`, summed by file. Any thread may call these. */
#pragma once

#include "lib/analysis/selection.h"

typedef struct
{
  int64_t number; /* errno */
  uint64_t count;
} FileError;

typedef struct
{
  const char *path; /* NULL if unknown; lives as long as the recording */
  uint64_t n_calls;
  uint64_t n_errors;
  uint64_t read_bytes;
  uint64_t written_bytes;
  uint64_t time_ns;
  GArray *errors; /* of FileError, commonest first; NULL if no call failed */
  char *failures; /* "2 ENOENT, 1 EACCES"; NULL likewise */
} FileCalls;

bool file_calls_exist (const Recording *recording);

/* FileCalls for the selected `io` samples, whatever kind the selection names, longest time first; empty if
 * the recording has none. The caller frees the array. */
GArray *file_calls_list (Recording *recording, const Selection *selection);

/* The path as a condition matches it: FIELD_UNKNOWN if there is none. */
const char *file_calls_get_name (const FileCalls *self);

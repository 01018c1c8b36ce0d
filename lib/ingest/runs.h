/* The directory of the recordings that the window never saved or `record` could not, one file each. Under
 * sudo it is the invoking user's, and is used with that user's rights alone. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/output.h"
#include "lib/os/sudo-user.h"

typedef struct
{
  char *path;
  char *title; /* what was recorded, such as "make" or "whole system" */
  int64_t ended_unix_s;
  uint64_t size_bytes;
} SavedRun;

/* Of SavedRun, newest first, without those that a window still holds. The caller frees the array. */
GPtrArray *runs_list (void);

/* What the run at `path` is of; NULL for any other file. The caller frees it. */
char *runs_get_title (const char *path);

/* A growing file for a new run. It is not listed for as long as the output lives. `user` is the sudo user or
 * NULL, and the caller writes with that user's rights. */
Output *runs_create (const Recording *recording, const SudoUser *user, GError **error);

bool runs_remove (const char *path, GError **error);

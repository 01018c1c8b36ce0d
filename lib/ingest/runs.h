/* The directory of unsaved runs: recordings that were never saved in the window, or that `record` failed to
 * write, one file each. Under sudo it is the invoking user's directory, and is accessed with only that user's
 * rights. Any thread may call these. */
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

/* An array of SavedRun, newest first, without the files that a window still has open. The caller frees it. */
GPtrArray *runs_list (void);

/* The title of the run at `path`; NULL if the file is not a run. The caller frees it. */
char *runs_get_title (const char *path);

/* Creates the file of a new run, which runs_list() skips until the output is freed. `user` is the sudo user
 * or NULL, and the caller must already have taken that user's rights. */
Output *runs_create (const Recording *recording, const SudoUser *user, GError **error);

bool runs_remove (const char *path, GError **error);

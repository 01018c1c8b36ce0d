/* Where a file is to be written: a directory that is held open and a name in it, so that nothing that
 * happens to the path afterwards leads elsewhere. Any thread may call these.
 *
 * Symbolic links are followed, unless somebody may have planted them. Another user's link or FIFO in a
 * directory such as /tmp is refused. For root, another user's link anywhere leads only into a directory of
 * that same user's. */
#pragma once

#include <sys/stat.h>

#include "lib/util/error.h"

typedef struct
{
  int dir_fd;
  char *name;        /* need not exist */
  bool is_proc_link; /* such as /dev/stdout leads to: only open() can follow it. No other name is a link. */
} OutputPath;

/* The error's message is only the reason, for the caller to put its own words before. */
OutputPath *output_path_find (const char *path, GError **error);
void output_path_free (OutputPath *self);

/* Whether two looks show the same file, with nothing written to it in between. */
bool output_path_is_unchanged (const struct stat *before, const struct stat *after);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (OutputPath, output_path_free)

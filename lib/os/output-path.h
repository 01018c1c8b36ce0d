/* Resolves an output path to an open directory and a name in it, so that later changes to the path cannot
 * redirect the write. Any thread may call these.
 *
 * Symbolic links are followed unless they may be an attack. Another user's link or FIFO in a directory such
 * as /tmp is refused. Root follows another user's link only into a directory that this user owns. */
#pragma once

#include <sys/stat.h>

#include "lib/util/error.h"

typedef struct
{
  int dir_fd;
  char *name;        /* need not exist */
  bool is_proc_link; /* a link in /proc, as behind /dev/stdout. Otherwise `name` is never a link. */
} OutputPath;

/* The error message is only the reason; the caller adds a prefix. */
OutputPath *output_path_find (const char *path, GError **error);
void output_path_free (OutputPath *self);

/* Whether two stat() results are of the same file, with no write in between. */
bool output_path_is_unchanged (const struct stat *before, const struct stat *after);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (OutputPath, output_path_free)

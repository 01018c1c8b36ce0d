/* A file that is written under a hidden name and then put in its place. It is locked for as long as it is
 * open, which is how other recorders know to leave it alone. Use one from one thread at a time. */
#pragma once

#include <stdint.h>

#include "lib/os/output-path.h"

typedef enum
{
  ATOMIC_FILE_REPLACES,    /* whatever has its name */
  ATOMIC_FILE_KEEPS_OLDER, /* the file that had its name at the start becomes NAME.old; else as the next */
  ATOMIC_FILE_YIELDS,      /* where its name is taken, it takes another: profile-2.stashprof */
} AtomicFileManner;

typedef struct AtomicFile AtomicFile;

/* Takes the place that `path` leads to. NULL if no file can be made there. */
AtomicFile *atomic_file_new (const char *path, OutputPath *target, AtomicFileManner manner, GError **error);

/* Deletes the file unless it has been put in its place. */
void atomic_file_free (AtomicFile *self);

/* Deletes the file, which is still empty, until the next atomic_file_open(). */
void atomic_file_close (AtomicFile *self);

/* The descriptor to write to, which stays the draft's; -1 on failure. */
int atomic_file_open (AtomicFile *self, GError **error);

/* Gives the file its name before it is finished, unless it has that already or has been removed. */
bool atomic_file_publish (AtomicFile *self, GError **error);

/* After the last write, of `size` bytes in all: sees to it that they are on disk at atomic_file_get_path(). A
 * file that was removed or moved is written again; not sooner, since a program may be emptying its directory.
 */
bool atomic_file_finish (AtomicFile *self, uint64_t size, GError **error);

/* Finishes `to`, which is open and empty, as a copy of the `size` bytes that were written. */
bool atomic_file_copy (const AtomicFile *self, uint64_t size, AtomicFile *to);

/* Deletes the published file, if its name is still its own. */
void atomic_file_remove (const AtomicFile *self);

/* Another than was asked for, if the draft had to yield. */
const char *atomic_file_get_path (const AtomicFile *self);

/* Whether a draft, of any process, has the file open. */
bool atomic_file_is_in_use (const char *path);

/* Makes the directories that lead to `path`; under sudo, as the invoking user. */
void atomic_file_make_directories (const char *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (AtomicFile, atomic_file_free)

/* A file that is written under a hidden name and then put in its place. It is locked for as long as it is
 * open, which is how other recorders know to leave it alone. Use one from one thread at a time. */
#pragma once

#include <stdint.h>

#include "base/place.h"

typedef enum
{
  DRAFT_REPLACES,    /* whatever has its name */
  DRAFT_KEEPS_OLDER, /* the file that had its name at the start becomes NAME.old; else as the next */
  DRAFT_YIELDS,      /* where its name is taken, it takes another: profile-2.stashprof */
} DraftManner;

typedef struct Draft Draft;

/* Takes the place that `path` leads to. NULL if no file can be made there. */
Draft *draft_new (const char *path, Place *place, DraftManner manner, GError **error);

/* Deletes the file unless it has been put in its place. */
void draft_free (Draft *self);

/* Deletes the file, which is still empty, until the next draft_open(). */
void draft_close (Draft *self);

/* The descriptor to write to, which stays the draft's; -1 on failure. */
int draft_open (Draft *self, GError **error);

/* Gives the file its name before it is finished, unless it has that already or has been removed. */
bool draft_publish (Draft *self, GError **error);

/* After the last write, of `size` bytes in all: sees to it that they are on disk at draft_get_path(). A file
 * that was removed or moved is written again; not sooner, since a program may be emptying its directory. */
bool draft_finish (Draft *self, uint64_t size, GError **error);

/* Finishes `to`, which is open and empty, as a copy of the `size` bytes that were written. */
bool draft_copy (const Draft *self, uint64_t size, Draft *to);

/* Deletes the published file, if its name is still its own. */
void draft_remove (const Draft *self);

/* Another than was asked for, if the draft had to yield. */
const char *draft_get_path (const Draft *self);

/* Whether a draft, of any process, has the file open. */
bool draft_is_in_use (const char *path);

/* Makes the directories that lead to `path`; under sudo, as the invoking user. */
void draft_make_directories (const char *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Draft, draft_free)

/* The user who started us through sudo, on whose behalf we run commands and write files. Any thread may
 * call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct
{
  uid_t uid;
  gid_t gid;
  GArray *groups; /* of gid_t */
  char *name;     /* these three are NULL for a user who has no account */
  char *home;
  char *shell;
} Invoker;

/* NULL unless we are root and sudo says that another user asked for that. */
Invoker *invoker_find (void);
void invoker_free (Invoker *self);

/* Our directory under an XDG base directory, which is `in_home` unless `variable` is set. Takes NULL, for our
 * own user. The caller frees it. */
char *invoker_find_directory (const Invoker *self, const char *variable, const char *in_home);

/* Gives a file that we have just made to the invoker, if there is one and the file system has owners. */
void invoker_give_file (int fd);

/* A copy of `environment` that describes the invoker and no longer speaks of sudo. */
GStrv invoker_adapt_environment (const Invoker *self, GStrv environment);

/* Gives up root for good. It is safe between a fork and an exec. False, with errno set, on failure. */
bool invoker_become (const Invoker *self);

/* While one lives, the thread that made it opens and makes files with the invoker's rights alone. */
typedef struct InvokerRights InvokerRights;

/* Both take NULL, for which nothing changes. */
InvokerRights *invoker_take_rights (const Invoker *self);
void invoker_rights_free (InvokerRights *rights);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Invoker, invoker_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (InvokerRights, invoker_rights_free)

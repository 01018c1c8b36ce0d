#include "lib/os/output-path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/os/sudo-user.h"

enum
{
  MAX_LINKS = 40, /* as in the kernel */
};

typedef struct
{
  OutputPath *target;
  GString *rest; /* of the path */
  int n_links;
  uid_t link_owner;    /* the non-root owner of a link that root has followed; 0 for none */
  char *foreign_link;  /* the name of the first such link */
  bool has_two_owners; /* such links had more than one owner */
} Walk;

/* A kernel before 2.6.39 ignores O_PATH and opens the directory for reading. */
static bool
enter (OutputPath *target, const char *name, int flags)
{
  const int fd = openat (target->dir_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

  if (fd < 0)
    return false;
  if (target->dir_fd >= 0)
    close (target->dir_fd);
  target->dir_fd = fd;
  return true;
}

static void
note_owner (Walk *walk, uid_t owner)
{
  if (owner == 0 || geteuid () != 0)
    return;
  walk->has_two_owners |= walk->link_owner != 0 && walk->link_owner != owner;
  walk->link_owner = owner;
  if (walk->foreign_link == NULL)
    walk->foreign_link = g_strdup (walk->target->name);
}

/* Puts the link's text before the rest of the path. */
static bool
follow (Walk *walk, const struct stat *link)
{
  const OutputPath *target = walk->target;
  char text[PATH_MAX];
  const ssize_t length = readlinkat (target->dir_fd, target->name, text, sizeof text);
  struct stat again;

  if (length < 0 || fstatat (target->dir_fd, target->name, &again, AT_SYMLINK_NOFOLLOW) < 0)
    return false;

  /* Fail if the link was swapped after its owner was checked. Renaming a link changes its ctime. */
  errno = ELOOP;
  if (++walk->n_links > MAX_LINKS || again.st_ino != link->st_ino || again.st_uid != link->st_uid ||
      memcmp (&again.st_ctim, &link->st_ctim, sizeof again.st_ctim) != 0)
    return false;
  g_string_prepend_len (walk->rest, text, length);
  return text[0] != '/' || enter (walk->target, "/", 0);
}

/* The links of /proc lead to open files and into other mount namespaces, whatever their text says. */
static bool
is_in_proc (const OutputPath *target)
{
  struct statfs system;

  return fstatfs (target->dir_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Applies the kernel's protected_symlinks and protected_fifos rules, which a manual path walk would
 * bypass. */
static bool
is_planted (const OutputPath *target, const struct stat *entry)
{
  const mode_t shared = S_ISVTX | S_IWOTH;
  struct stat directory;

  if (!(S_ISLNK (entry->st_mode) || S_ISFIFO (entry->st_mode)) || entry->st_uid == geteuid () ||
      fstat (target->dir_fd, &directory) < 0 || (directory.st_mode & shared) != shared ||
      entry->st_uid == directory.st_uid)
    return false;

  g_autoptr (SudoUser) user = sudo_user_find ();

  return user == NULL || entry->st_uid != user->uid;
}

static void
take_name (Walk *walk)
{
  g_string_erase (walk->rest, 0, (gssize) strspn (walk->rest->str, "/"));

  const size_t length = strcspn (walk->rest->str, "/");

  g_free (walk->target->name);
  walk->target->name = length > 0 ? g_strndup (walk->rest->str, length) : g_strdup (".");
  g_string_erase (walk->rest, 0, (gssize) length);
}

static bool
walk_to_the_end (Walk *walk, GError **error)
{
  OutputPath *target = walk->target;

  for (bool has_stepped = enter (target, walk->rest->str[0] == '/' ? "/" : ".", 0); has_stepped;)
    {
      struct stat status;

      take_name (walk);

      const bool exists = fstatat (target->dir_fd, target->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
      const bool is_link = exists && S_ISLNK (status.st_mode);

      if (exists && is_planted (target, &status))
        return fail (error, STASHPROF_ERROR_FAILED,
                     "%s is another user's %s in a directory that all may write to\nChoose another name.",
                     target->name, is_link ? "symbolic link" : "FIFO");
      if (is_link)
        note_owner (walk, status.st_uid);
      target->is_proc_link = is_link && is_in_proc (target);
      if (is_link && !target->is_proc_link)
        has_stepped = follow (walk, &status);
      else if (walk->rest->len > 0)
        has_stepped = enter (target, target->name, is_link ? 0 : O_NOFOLLOW);
      else
        return true;
    }
  return fail (error, errno == EACCES ? STASHPROF_ERROR_PERMISSION : STASHPROF_ERROR_FAILED, "%s",
               g_strerror (errno));
}

static bool
check_foreign_links (const Walk *walk, GError **error)
{
  struct stat directory;

  if (walk->link_owner == 0 ||
      (!walk->has_two_owners && !walk->target->is_proc_link &&
       fstat (walk->target->dir_fd, &directory) == 0 && directory.st_uid == walk->link_owner))
    return true;
  return fail (error, STASHPROF_ERROR_FAILED,
               "%s is another user's symbolic link, and leads out of that user's directories\n"
               "Remove the link, or give the path that it leads to.",
               walk->foreign_link);
}

OutputPath *
output_path_find (const char *path, GError **error)
{
  g_autoptr (OutputPath) self = g_new (OutputPath, 1);
  g_autoptr (GString) rest = g_string_new (path);
  Walk walk = { .target = self, .rest = rest };
  bool is_found;

  *self = (OutputPath){ .dir_fd = AT_FDCWD };
  is_found = walk_to_the_end (&walk, error) && check_foreign_links (&walk, error);
  g_free (walk.foreign_link);
  return is_found ? g_steal_pointer (&self) : NULL;
}

void
output_path_free (OutputPath *self)
{
  if (self == NULL)
    return;
  if (self->dir_fd >= 0)
    close (self->dir_fd);
  g_free (self->name);
  g_free (self);
}

bool
output_path_is_unchanged (const struct stat *before, const struct stat *after)
{
  return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
         before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
         before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

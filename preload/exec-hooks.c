/* Hooks exec and posix_spawn, so that the recorder can explain why a program produced no records. */
#include <stdarg.h>
#include <string.h>

#include "preload/start.h"

static bool
has_variable (char *const *environment, const char *prefix, const char *part)
{
  for (; environment != NULL && *environment != NULL; environment++)
    if (strncmp (*environment, prefix, strlen (prefix)) == 0 && strstr (*environment, part) != NULL)
      return true;
  return false;
}

/* Writes the absolute form of a directory and a name to `path`, and returns where that ends. */
static char *
join_path (char *path, const char *directory, size_t directory_bytes, const char *name)
{
  const bool is_absolute = (directory_bytes > 0 ? directory : name)[0] == '/';
  const long length = is_absolute ? 0 : syscall (SYS_getcwd, path, MAX_PATH_BYTES);
  char *end = path + (length > 0 ? length : 0);

  if (end > path)
    end[-1] = '/';
  if (directory_bytes > 0 && directory_bytes < MAX_PATH_BYTES - (size_t) (end - path))
    {
      end = mempcpy (end, directory, directory_bytes);
      *end++ = '/';
    }
  stashprof_append_ (&end, name, MAX_PATH_BYTES - (uint32_t) (end - path));
  return end;
}

/* As join_path(), for the first directory on this process's PATH that has the program; or NULL. */
static char *
search_path (char *path, const char *name)
{
  const char *list = getenv ("PATH");

  for (const char *item = list != NULL ? list : "/bin:/usr/bin";; item++)
    {
      const size_t length = strcspn (item, ":");
      char *end = join_path (path, item, length, name);

      if (access (path, X_OK) == 0)
        return end;
      item += length;
      if (*item == '\0')
        return NULL;
    }
}

/* Does not call writer_begin(), since a vfork() child must not change its parent's state. If `is_searched`, a
 * name without a slash is looked up on PATH. */
static void
record_program (const char *name, bool is_searched, char *const *environment)
{
  KEEP_ERRNO;
  ProgramRecord program = { 0 };
  char *end;

  if (!library_is_ready () || !writer_wants (WANTS_ALLOCATIONS))
    return;
  end = is_searched && strchr (name, '/') == NULL ? search_path (program.path, name)
                                                  : join_path (program.path, "", 0, name);
  if (end == NULL)
    return;
  program.lacks_variables = !has_variable (environment, "LD_PRELOAD=", "stashprof") ||
                            !has_variable (environment, STASHPROF_VARIABLE_ "=", ":");
  writer_put (&program.head, RECORD_PROGRAM, end);
}

HOOK int
execve (const char *path, char *const argv[], char *const envp[])
{
  record_program (path, false, envp);
  return real.execve (path, argv, envp);
}

HOOK int
execv (const char *path, char *const argv[])
{
  record_program (path, false, environ);
  return real.execv (path, argv);
}

HOOK int
execvp (const char *file, char *const argv[])
{
  record_program (file, true, environ);
  return real.execvp (file, argv);
}

HOOK int
execvpe (const char *file, char *const argv[], char *const envp[])
{
  record_program (file, true, envp);
  return real.execvpe (file, argv, envp);
}

typedef enum
{
  LISTED_PLAIN,
  LISTED_SEARCHED,
  LISTED_WITH_ENVIRONMENT,
} Listing;

/* The count includes the final NULL. */
static size_t
count_arguments (const char *first, va_list *others)
{
  size_t count = 1;
  va_list copy;

  va_copy (copy, *others);
  for (const char *argument = first; argument != NULL; argument = va_arg (copy, const char *))
    count++;
  va_end (copy);
  return count;
}

/* Implements execl(), execlp() and execle(), since the C library's versions would bypass the hooks. */
static int
run_listed (Listing listing, const char *name, const char *first, va_list *others)
{
  const size_t count = count_arguments (first, others);
  /* cppcheck-suppress allocaCalled ; the child of a vfork() may not allocate */
  char **argv = __builtin_alloca (count * sizeof *argv);

  argv[0] = (char *) first;
  for (size_t i = 1; i < count; i++)
    argv[i] = va_arg (*others, char *);
  if (listing == LISTED_WITH_ENVIRONMENT)
    return execve (name, argv, va_arg (*others, char *const *));
  return listing == LISTED_SEARCHED ? execvp (name, argv) : execv (name, argv);
}

#define RUN_LISTED(listing, name, first)                                                                     \
  ({                                                                                                         \
    va_list others_;                                                                                         \
    va_start (others_, first);                                                                               \
    const int result_ = run_listed (listing, name, first, &others_);                                         \
    va_end (others_);                                                                                        \
    result_;                                                                                                 \
  })

HOOK int
execl (const char *path, const char *arg, ...)
{
  return RUN_LISTED (LISTED_PLAIN, path, arg);
}

HOOK int
execlp (const char *file, const char *arg, ...)
{
  return RUN_LISTED (LISTED_SEARCHED, file, arg);
}

HOOK int
execle (const char *path, const char *arg, ...)
{
  return RUN_LISTED (LISTED_WITH_ENVIRONMENT, path, arg);
}

HOOK int
posix_spawn (pid_t *pid,
             const char *path,
             const posix_spawn_file_actions_t *file_actions,
             const posix_spawnattr_t *attrp,
             char *const argv[],
             char *const envp[])
{
  record_program (path, false, envp);
  return real.posix_spawn (pid, path, file_actions, attrp, argv, envp);
}

HOOK int
posix_spawnp (pid_t *pid,
              const char *file,
              const posix_spawn_file_actions_t *file_actions,
              const posix_spawnattr_t *attrp,
              char *const argv[],
              char *const envp[])
{
  record_program (file, true, envp);
  return real.posix_spawnp (pid, file, file_actions, attrp, argv, envp);
}

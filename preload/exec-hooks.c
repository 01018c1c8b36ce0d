/* Tells the recorder which programs are started, so that it can say why one of them stays silent. */
#include <string.h>

#include "preload/real.h"

static bool
has_variable (char *const *environment, const char *prefix, const char *part)
{
  for (; environment != NULL && *environment != NULL; environment++)
    if (strncmp (*environment, prefix, strlen (prefix)) == 0 && strstr (*environment, part) != NULL)
      return true;
  return false;
}

/* It does without writer_begin(), since the child of a vfork() must leave its parent's state alone. A
 * name without a slash is looked for on PATH if `is_searched`. */
static void
record_program (const char *name, bool is_searched, char *const *environment)
{
  KEEP_ERRNO;
  ProgramRecord program = { 0 };
  char *end = program.path;

  if (!real_is_ready () || !writer_wants (WANTS_ALLOCATIONS))
    return;
  if (name[0] != '/' && (!is_searched || strchr (name, '/') != NULL))
    {
      const long length = syscall (SYS_getcwd, end, MAX_PATH_BYTES);

      if (length <= 0)
        return;
      end += length;
      end[-1] = '/';
    }
  stashprof_append_ (&end, name, MAX_PATH_BYTES - (uint32_t) (end - program.path));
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

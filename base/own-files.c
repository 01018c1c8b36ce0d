#include "base/own-files.h"

#include <sys/stat.h>

#include "directories.h"

static const struct
{
  const char *built;
  const char *directory;
  const char *name;
} files[] = {
  [OWN_FILE_PRELOAD] = { "preload/.libs", PKGLIBDIR, "libstashprof-preload.so" },
  [OWN_FILE_RECORDER] = { ".", PKGLIBEXECDIR, "stashprof-recorder" },
};

/* A program that was copied to /tmp must not run what someone else has put beside it. */
static bool
has_owner (const char *path, uid_t owner)
{
  struct stat status;

  return lstat (path, &status) == 0 && S_ISREG (status.st_mode) && status.st_uid == owner;
}

/* The programs are at the top of a build tree, and its tests one level down. */
static char *
find_built (OwnFile file)
{
  static const char *const tops[] = { "..", "../.." };
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  struct stat status;

  if (program == NULL || stat (program, &status) < 0)
    return NULL;
  for (size_t i = 0; i < G_N_ELEMENTS (tops); i++)
    {
      g_autofree char *relative = g_build_filename (tops[i], files[file].built, files[file].name, NULL);
      g_autofree char *path = g_canonicalize_filename (relative, program);

      if (has_owner (path, status.st_uid))
        return g_steal_pointer (&path);
    }
  return NULL;
}

char *
own_file_find (OwnFile file, GError **error)
{
  g_autofree char *installed = g_build_filename (files[file].directory, files[file].name, NULL);
  char *built = find_built (file);

  if (built != NULL)
    return built;
  if (g_file_test (installed, G_FILE_TEST_IS_REGULAR))
    return g_steal_pointer (&installed);
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s is not installed", installed);
  return NULL;
}

#include "lib/analysis/quality/debug-package.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum
{
  LIKENESS_BYTES = 4,
};

/* Most packages are named after their binaries. These are the common ones that are not. */
static const char *const unlike_packages[] = {
  "coreutils", "findutils", "libc6", "procps", "util-linux", NULL
};

static const char *
skip_prefix (const char *text, const char *prefix)
{
  return g_str_has_prefix (text, prefix) ? text + strlen (prefix) : text;
}

/* Reading every package's file list takes longer than the whole report, so only packages whose names resemble
 * a component of the path are tried. */
static bool
is_likely_owner (const char *package, char *const *parts)
{
  const char *stem = skip_prefix (package, "lib");

  for (size_t i = 0; parts[i] != NULL; i++)
    {
      const char *part = skip_prefix (parts[i], "lib");
      const size_t length = MIN (strcspn (part, "._-"), LIKENESS_BYTES);

      if (length > 0 && g_ascii_strncasecmp (stem, part, length) == 0)
        return true;
    }
  return g_strv_contains (unlike_packages, package);
}

/* Where /lib is a symlink to /usr/lib, dpkg may list the file under either path. */
static bool
list_has_path (const char *list_path, const char *path)
{
  g_autofree char *list = NULL;
  g_autofree char *short_line = g_strdup_printf ("\n%s\n", skip_prefix (path, "/usr"));
  g_autofree char *long_line = g_strdup_printf ("\n/usr%s", short_line + 1);

  return g_file_get_contents (list_path, &list, NULL, NULL) &&
         (strstr (list, short_line) != NULL || strstr (list, long_line) != NULL);
}

static char *
name_debug_package (const char *package)
{
  const char *stem = skip_prefix (package, "lib");

  if (g_str_equal (package, "libc6"))
    return g_strdup ("libc6-dbg");
  if (g_str_has_prefix (stem, "python3."))
    return g_strdup_printf ("%.*s-dbg", (int) strcspn (stem, "-"), stem);
  return g_strdup_printf ("%s-dbgsym", package);
}

char *
debug_package_find (const char *lists_dir, const char *path)
{
  g_autoptr (GDir) lists = g_dir_open (lists_dir, 0, NULL);
  g_auto (GStrv) parts = g_strsplit (path, "/", -1);

  if (lists == NULL || !g_path_is_absolute (path))
    return NULL;
  for (const char *name = g_dir_read_name (lists); name != NULL; name = g_dir_read_name (lists))
    if (g_str_has_suffix (name, ".list"))
      {
        /* PACKAGE.list or PACKAGE:ARCH.list */
        g_autofree char *package =
            g_strndup (name, MIN (strcspn (name, ":"), strlen (name) - strlen (".list")));
        g_autofree char *list_path =
            is_likely_owner (package, parts) ? g_build_filename (lists_dir, name, NULL) : NULL;

        if (list_path != NULL && list_has_path (list_path, path))
          return name_debug_package (package);
      }
  return NULL;
}

#include "lib/ingest/runs.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/ingest/file-series.h"
#include "lib/os/atomic-file.h"

/* The file names that a FileSeries produces. */
#define NAME_PATTERN "^(.+)-[0-9]{8}T[0-9]{6}[-.0-9]+Z\\.stashprof$"

enum
{
  MAX_TITLE_BYTES = 40,
};

static char *
get_directory (const SudoUser *user)
{
  return sudo_user_find_directory (user, "XDG_STATE_HOME", ".local/state");
}

static char *
parse_title (const char *name)
{
  g_autoptr (GRegex) pattern = g_regex_new (NAME_PATTERN, G_REGEX_RAW, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  g_autofree char *stem = g_regex_match (pattern, name, 0, &match) ? g_match_info_fetch (match, 1) : NULL;

  return stem != NULL ? g_filename_display_name (stem) : NULL;
}

static void
saved_run_free (gpointer data)
{
  SavedRun *run = data;

  g_free (run->path);
  g_free (run->title);
  g_free (run);
}

static int
compare_newest_first (gconstpointer a, gconstpointer b)
{
  const SavedRun *first = *(SavedRun *const *) a;
  const SavedRun *second = *(SavedRun *const *) b;

  return (first->ended_unix_s < second->ended_unix_s) - (first->ended_unix_s > second->ended_unix_s);
}

GPtrArray *
runs_list (void)
{
  g_autoptr (SudoUser) user = sudo_user_find ();
  G_GNUC_UNUSED g_autoptr (SudoUserRights) rights = sudo_user_take_rights (user);
  g_autofree char *directory = get_directory (user);
  g_autoptr (GDir) entries = g_dir_open (directory, 0, NULL);
  GPtrArray *runs = g_ptr_array_new_with_free_func (saved_run_free);

  for (const char *name; entries != NULL && (name = g_dir_read_name (entries)) != NULL;)
    {
      g_autofree char *path = g_build_filename (directory, name, NULL);
      g_autofree char *title = parse_title (name);
      struct stat status;

      if (title == NULL || lstat (path, &status) < 0 || !S_ISREG (status.st_mode) ||
          atomic_file_is_in_use (path))
        continue;

      const SavedRun run = { g_steal_pointer (&path), g_steal_pointer (&title), status.st_mtime,
                             (uint64_t) status.st_size };

      g_ptr_array_add (runs, g_memdup2 (&run, sizeof run));
    }
  g_ptr_array_sort (runs, compare_newest_first);
  return runs;
}

char *
runs_get_title (const char *path)
{
  g_autoptr (SudoUser) user = sudo_user_find ();
  g_autofree char *directory = get_directory (user);
  g_autofree char *name = g_path_get_basename (path);
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *as_run = g_canonicalize_filename (name, directory);

  return g_str_equal (absolute, as_run) ? parse_title (name) : NULL;
}

/* The facts of a stream come from another machine and are untrusted, so the name is sanitized. */
static char *
choose_name (const Recording *recording)
{
  const char *command = recording_find_fact (recording, FACT_COMMAND);
  const char *target = recording_find_fact (recording, FACT_TARGET);
  g_autofree char *program = command != NULL ? g_strndup (command, strcspn (command, " ")) : NULL;
  g_autofree char *title = program != NULL ? g_path_get_basename (program) : g_strdup (target);

  if (title == NULL || !g_ascii_isalnum (title[0]))
    return g_strconcat ("recording", format_stashprof.extensions[0], NULL);
  g_strcanon (title, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " +,-.", '_');
  return g_strdup_printf ("%.*s%s", MAX_TITLE_BYTES, title, format_stashprof.extensions[0]);
}

Output *
runs_create (const Recording *recording, const SudoUser *user, GError **error)
{
  g_autofree char *directory = get_directory (user);
  g_autofree char *name = choose_name (recording);
  g_autofree char *pattern = g_build_filename (directory, name, NULL);
  g_autofree char *path = NULL;
  FileSeries *series;

  if (g_mkdir_with_parents (directory, 0700) < 0)
    {
      fail_errno (error, "cannot make %s", directory);
      return NULL;
    }
  series = file_series_new (pattern, &format_stashprof, 0, error);
  if (series == NULL)
    return NULL;
  path = file_series_name_next (series, g_get_real_time () * 1000);
  file_series_free (series);
  return output_stream (path, error);
}

bool
runs_remove (const char *path, GError **error)
{
  g_autoptr (SudoUser) user = sudo_user_find ();
  G_GNUC_UNUSED g_autoptr (SudoUserRights) rights = sudo_user_take_rights (user);

  return unlink (path) == 0 || errno == ENOENT || fail_errno (error, "cannot remove %s", path);
}
